from windvane.sdk.decorators.dag import dag
from windvane.sdk.decorators.registry import TaskDecorators as TaskDecoratorCollection
from windvane.sdk.decorators.registry import task
from windvane.sdk.decorators.task import TaskDecorator
from windvane.sdk.decorators.task_group import task_group

__all__ = ["TaskDecorator", "TaskDecoratorCollection", "dag", "task", "task_group"]
