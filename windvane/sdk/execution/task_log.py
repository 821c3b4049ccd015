"""Python logging inside a task's process: every logger writes to standard output, which is the task's log."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from windvane.sdk.execution.tracebacks import users_traceback

log = logging.getLogger("airflow.task")


class _Formatter(logging.Formatter):
    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(record.created))}.{int(record.msecs):03}Z"

    def formatException(self, ei: Any) -> str:
        return "" if ei[1] is None else users_traceback(ei[1])


_FORMATTER = _Formatter("[%(asctime)s] %(levelname)s - %(message)s")


@contextmanager
def logging_to_stdout() -> Iterator[None]:
    root = logging.root
    handlers, level = root.handlers, root.level
    handler = logging.StreamHandler(sys.stdout)  # the stream of print(), so that the two stay in order
    handler.setFormatter(_FORMATTER)
    root.handlers = [handler]
    try:
        yield
    finally:
        root.handlers = handlers
        root.setLevel(level)
