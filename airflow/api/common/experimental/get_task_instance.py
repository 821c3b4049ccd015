from windvane.sdk.metadata import get_task_instance

__all__ = ["get_task_instance"]
