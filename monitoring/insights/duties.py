from monitoring.insights.recording import forget_the_distant_past, record_failures
from monitoring.insights.shifts import note_shift
from monitoring.watch.duty import Duty, Reader, Round


def duties() -> list[Duty]:
    return [
        Reader("failures", record_failures),
        Round("shifts", note_shift, every_seconds=5),
        Round("old failures", forget_the_distant_past, every_seconds=3600),
    ]
