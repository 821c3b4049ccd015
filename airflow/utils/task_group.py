from windvane.sdk.definitions.task_group import TaskGroup
from windvane.sdk.mapping.group import MappedTaskGroup

__all__ = ["MappedTaskGroup", "TaskGroup"]
