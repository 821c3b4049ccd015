from orchestrator.management.checkup import FAULT, examine
from orchestrator.management.forwarding import ForwardedCommand
from windvane.cli.output import counted, show
from windvane.errors import WindvaneError


class Command(ForwardedCommand):
    pass


def doctor(output: str) -> None:
    findings = list(examine())
    show((finding._asdict() for finding in findings), output)
    if faults := sum(finding.status == FAULT for finding in findings):
        raise WindvaneError(f"Found {counted(faults, 'fault')}.")
