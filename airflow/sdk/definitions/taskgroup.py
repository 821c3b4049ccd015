from windvane.sdk.definitions.task_group import TaskGroup

__all__ = ["TaskGroup"]
