"""@task_group: a function whose tasks form a new group each time it is called."""

from collections.abc import Callable, Mapping
from functools import update_wrapper
from typing import Any, Self, overload

from windvane.sdk.definitions.task_group import TaskGroup


class DecoratedGroup:
    def __init__(self, function: Callable[..., Any], kwargs: Mapping[str, Any]) -> None:
        update_wrapper(self, function, updated=())
        self.function = function
        self.kwargs = dict(kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """What the function returns, or else the group, so that either can stand beside `>>`."""
        with TaskGroup(**{"add_suffix_on_collision": True, **self.kwargs}) as group:
            group.tooltip = group.tooltip or self.function.__doc__ or ""
            returned = self.function(*args, **kwargs)
        return group if returned is None else returned

    def override(self, **kwargs: Any) -> Self:
        """The same function with other TaskGroup arguments, such as another `group_id`."""
        return type(self)(self.function, self.kwargs | kwargs)


@overload
def task_group(group_id: Callable[..., Any], **kwargs: Any) -> DecoratedGroup: ...
@overload
def task_group(
    group_id: str | None = None, **kwargs: Any
) -> Callable[[Callable[..., Any]], DecoratedGroup]: ...
def task_group(group_id: str | Callable[..., Any] | None = None, **kwargs: Any) -> Any:
    """Takes TaskGroup's arguments."""
    if callable(group_id):
        return task_group(**kwargs)(group_id)
    return lambda function: DecoratedGroup(function, {"group_id": group_id or function.__name__, **kwargs})
