from windvane.sdk.definitions.scope import TaskGroupContext
from windvane.sdk.definitions.task_group import TaskGroup
from windvane.sdk.mapping.group import MappedTaskGroup

__all__ = ["MappedTaskGroup", "TaskGroup", "TaskGroupContext"]
