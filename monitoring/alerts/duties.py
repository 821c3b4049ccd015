from monitoring.alerts import conditions, deadlines, failures, notices
from monitoring.alerts.sending import Couriers
from monitoring.watch.duty import Duty, Reader, Round


def duties() -> list[Duty]:
    return [
        Reader("deadlines", deadlines.read),
        Reader("alerts", failures.read),
        Round("deadlines", deadlines.judge_due, every_seconds=5),
        Round("alert conditions", conditions.look, every_seconds=10),
        Round("notices", notices.write_due, every_seconds=5),
        Round("deliveries", Couriers().dispatch, every_seconds=5),
        Round("old alerts", notices.discard_old, every_seconds=3600),
    ]
