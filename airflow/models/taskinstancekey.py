from windvane.sdk.execution.task_instance import TaskInstanceKey

__all__ = ["TaskInstanceKey"]
