from windvane.sdk.execution.task_instance import TaskInstance as RuntimeTaskInstance

__all__ = ["RuntimeTaskInstance"]
