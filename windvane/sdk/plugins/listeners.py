"""Tells plugins' listeners about a task, in the task's own process. One that fails changes nothing."""

from collections.abc import Sequence
from typing import Any

from windvane.sdk.exceptions import AirflowTaskTerminated
from windvane.sdk.execution.callables import determine_kwargs
from windvane.sdk.execution.task_log import log
from windvane.sdk.plugins.plugin import implementation
from windvane.sdk.session import Session

EVENTS = (
    "on_starting",
    "on_task_instance_running",
    "on_task_instance_success",
    "on_task_instance_failed",
    "on_task_instance_skipped",
    "before_stopping",
)


def notify(listeners: Sequence[Any], event: str, **arguments: Any) -> None:
    """Each listener gets the arguments that it names. Those written for Airflow 2 name a session."""
    for listener in listeners:
        if function := implementation(listener, event):
            try:
                function(**determine_kwargs(function, (), arguments | {"session": Session()}))
            except AirflowTaskTerminated:
                raise
            except (Exception, SystemExit):
                log.exception("The listener %s.%s failed", function.__module__, event)
