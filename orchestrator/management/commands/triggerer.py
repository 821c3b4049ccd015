from orchestrator.management.forwarding import ForwardedCommand
from orchestrator.management.serving import serving
from orchestrator.models import Server


class Command(ForwardedCommand):
    pass


def serve() -> None:
    with serving(Server.Role.TRIGGERER) as stop:
        stop.wait()  # no task can defer yet, so there is nothing to await
