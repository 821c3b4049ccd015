from windvane.sdk.tables import TaskReschedule

__all__ = ["TaskReschedule"]
