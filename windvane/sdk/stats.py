"""Airflow's `Stats`, which DAG files and providers count and time things with. Nothing is sent."""

import time
from typing import Any, Self


class Timer:
    duration: float | None = None  # in milliseconds, once stopped

    def start(self) -> Self:
        self._started = time.perf_counter()
        return self

    def stop(self, send: bool = True) -> None:
        self.duration = 1000 * (time.perf_counter() - self._started)

    __enter__ = start

    def __exit__(self, *exception: object) -> None:
        self.stop()


class Stats:
    @staticmethod
    def incr(*args: Any, **kwargs: Any) -> None:
        pass

    decr = gauge = timing = incr

    @staticmethod
    def timer(*args: Any, **kwargs: Any) -> Timer:
        return Timer()
