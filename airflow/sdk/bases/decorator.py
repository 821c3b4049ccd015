from windvane.sdk.decorators.task import (
    DecoratedOperator,
    TaskDecorator,
    get_unique_task_id,
    task_decorator_factory,
)
from windvane.sdk.execution.callables import determine_kwargs

__all__ = [
    "DecoratedOperator",
    "TaskDecorator",
    "determine_kwargs",
    "get_unique_task_id",
    "task_decorator_factory",
]
