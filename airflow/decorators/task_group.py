from windvane.sdk.decorators.task_group import task_group

__all__ = ["task_group"]
