from windvane.sdk.execution.context import Context, set_current_context
from windvane.sdk.execution.task_instance import TaskInstance, TaskInstanceKey

__all__ = ["Context", "TaskInstance", "TaskInstanceKey", "set_current_context"]
