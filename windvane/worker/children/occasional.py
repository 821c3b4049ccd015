"""A nursery for a server that seldom or never needs a child: it exists only while it is being used."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from windvane.worker.children.nursery import Nursery

IDLE_SECONDS = 60.0


class OccasionalNursery:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._nursery: Nursery | None = None
        self._users = 0
        self._closing: threading.Timer | None = None

    @contextmanager
    def in_use(self) -> Iterator[Nursery]:
        with self._lock:
            nursery = self._nursery = self._nursery or Nursery()
            self._users += 1
        try:
            yield nursery
        finally:
            with self._lock:
                self._users -= 1
                if self._closing:
                    self._closing.cancel()
                self._closing = threading.Timer(IDLE_SECONDS, self.close_if_idle)
                self._closing.daemon = True
                self._closing.start()

    def close_if_idle(self) -> None:
        with self._lock:
            if self._nursery and not self._users:
                self._nursery.close()
                self._nursery = None
