"""Runs the callbacks of a task or a DAG. One that fails is logged, and changes nothing."""

from collections.abc import Callable, Iterable
from typing import Literal, get_args

from windvane.sdk.execution.context import Context, set_current_context
from windvane.sdk.execution.task_log import log
from windvane.spec import Callback


def awaits_outcome(task: object) -> bool:
    return any(getattr(task, f"on_{event}_callback") for event in get_args(Callback))


def run(owner: object, event: Callback | Literal["execute"], context: Context) -> None:
    attribute = f"on_{event}_callback"
    for callback in _as_list(getattr(owner, attribute)):
        name = getattr(callback, "__name__", type(callback).__name__)
        log.info("Running the %s %s", attribute, name)
        try:
            with set_current_context(context):
                callback(context)
        except (Exception, SystemExit):
            log.exception("The %s %s failed", attribute, name)


def _as_list(
    callbacks: Callable[[Context], object] | Iterable[Callable[[Context], object]] | None,
) -> list[Callable[[Context], object]]:
    return [callbacks] if callable(callbacks) else list(callbacks or ())
