from monitoring.watch.duty import Duty


def duties() -> list[Duty]:
    return []
