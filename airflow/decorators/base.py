from windvane.sdk.decorators.task import (
    DecoratedOperator,
    TaskDecorator,
    get_unique_task_id,
    task_decorator_factory,
)

__all__ = ["DecoratedOperator", "TaskDecorator", "get_unique_task_id", "task_decorator_factory"]
