"""How a ticket reaches a supervisor, which is all that executors differ in."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Protocol

from windvane.config import servers
from windvane.protocol import Ticket


class Executor(Protocol):
    def send(self, tickets: Sequence[tuple[str, Ticket]]) -> None:
        """Put each ticket on its queue, or raise OSError. Either way, some may arrive and some not."""


@contextmanager
def configured_executor() -> Iterator[Executor]:
    # Imported here so that a scheduler holds only its own executor's libraries in memory.
    if servers.executor.get() == "CeleryExecutor":
        from orchestrator.executors.celery import CeleryExecutor

        yield CeleryExecutor()
    else:
        from orchestrator.executors.local import LocalExecutor

        with closing(LocalExecutor()) as executor:
            yield executor
