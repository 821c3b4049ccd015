"""Passing on what a scheduler has timed, from a thread beside its loop."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from monitoring.metrics import catalogue, tallies
from monitoring.metrics.statsd import names
from orchestrator.database import surviving_outages
from orchestrator.stopwatch import DISPATCHES, PASSES
from windvane import statsd

EVERY_SECONDS = 10
MOST_FOR_STATSD = 100  # a busy scheduler makes thousands of passes in that time


@contextmanager
def reporting_timings(role: str) -> Iterator[None]:
    leaving = threading.Event()

    def keep_reporting() -> None:
        while not leaving.wait(EVERY_SECONDS):
            with surviving_outages("recording the scheduler's timings"):
                report()

    threading.Thread(target=keep_reporting, name="timings", daemon=True).start()
    try:
        yield
    finally:
        leaving.set()


def report() -> None:
    passes, dispatches = PASSES.collect(), DISPATCHES.collect()
    for name, laps in ((names.loop_duration, passes), (names.critical_section, dispatches)):
        rate = min(round(MOST_FOR_STATSD / max(len(laps), 1), 2), 1)
        statsd.send(stat._replace(rate=rate) for seconds in laps for stat in name(seconds))
    with transaction.atomic():
        tallies.record(
            [*map(catalogue.scheduler_pass, passes), *map(catalogue.scheduler_dispatch, dispatches)]
        )
