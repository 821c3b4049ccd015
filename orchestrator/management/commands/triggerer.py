from orchestrator.management.forwarding import ForwardedCommand
from orchestrator.management.serving import serving
from orchestrator.models import Server
from orchestrator.triggerer import loop


class Command(ForwardedCommand):
    pass


def serve() -> None:
    with serving(Server.Role.TRIGGERER) as stop:
        loop.run(stop)
