from orchestrator.management.forwarding import ForwardedCommand
from orchestrator.management.serving import serving
from orchestrator.models import Server
from orchestrator.scheduler import loop


class Command(ForwardedCommand):
    pass


def serve() -> None:
    with serving(Server.Role.SCHEDULER) as stop:
        loop.run(stop)
