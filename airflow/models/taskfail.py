from windvane.sdk.tables import TaskFail

__all__ = ["TaskFail"]
