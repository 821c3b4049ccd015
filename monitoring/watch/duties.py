from monitoring.watch.duty import Duty


def all_duties() -> list[Duty]:
    """In the order in which they are done."""
    return []
