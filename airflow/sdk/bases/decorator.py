from windvane.sdk.decorators.task import (
    DecoratedOperator,
    TaskDecorator,
    get_unique_task_id,
    task_decorator_factory,
)
from windvane.sdk.decorators.task import DecoratedTask as Task
from windvane.sdk.execution.callables import determine_kwargs
from windvane.sdk.mapping.operator import MappedOperator as DecoratedMappedOperator

__all__ = [
    "DecoratedMappedOperator",
    "DecoratedOperator",
    "Task",
    "TaskDecorator",
    "determine_kwargs",
    "get_unique_task_id",
    "task_decorator_factory",
]
