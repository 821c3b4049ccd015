"""The DAG processor's loop. Each parse waits for its child on a thread; all else happens on the loop's."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from orchestrator.parsing.attending import AttendedParse
from orchestrator.parsing.store import Store
from windvane import progress
from windvane.config import core, parsing, servers
from windvane.parsing.agenda import Agenda
from windvane.parsing.files import list_folder
from windvane.parsing.watching import Watcher
from windvane.spec import ParsedFile
from windvane.worker.children.nursery import Nursery

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
ABSENCE_SECONDS = 3.0  # a deployment may take the folder away for a moment
SHORTEST_REFRESH = 1.0
MOST_PARSES = 256  # only a bound for the pool of threads: the slots decide


def run(stop: threading.Event) -> None:
    """Keep the database in step with the DAG folder until `stop` is set."""
    Processor(core.dags_folder.get()).run(stop)


@dataclass
class Running:
    parse: AttendedParse
    began_at: float
    outcome: Future[ParsedFile | None]  # None: it must be tried again


class Processor:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._slots = parsing.parsing_processes.get()
        self._refresh_seconds = max(parsing.refresh_interval.get(), SHORTEST_REFRESH)
        self._longest_sleep = servers.heartbeat_interval.get()
        self._agenda = Agenda(parsing.min_file_process_interval.get())
        self._store = Store(folder)
        self._running: dict[Path, Running] = {}
        self._news = threading.Event()
        self._hinted = threading.Event()
        self._list_at = -math.inf
        self._ask_at = -math.inf
        self._absent_since = math.inf

    def run(self, stop: threading.Event) -> None:
        logger.info("Reading DAG files from %s", self._folder)
        _when_set(stop, self._news.set)
        with (
            Nursery() as nursery,
            ThreadPoolExecutor(MOST_PARSES) as threads,
            Watcher(self._folder, self._hint) as watcher,
        ):
            try:
                while not stop.is_set():
                    self._turn(nursery, threads, watcher)
            finally:
                for running in self._running.values():
                    running.parse.cancel()

    def _turn(self, nursery: Nursery, threads: ThreadPoolExecutor, watcher: Watcher) -> None:
        if self._hinted.is_set() or time.monotonic() >= self._list_at:
            self._list()
        self._collect()
        now = time.monotonic()
        if now >= self._ask_at:
            self._ask_at = now + self._longest_sleep
            for path in self._store.requested(self._agenda.entries):
                self._agenda.entries[path].hurry()
        self._start_due(nursery, threads, now)
        watcher.cover(self._agenda.folders)
        progress.made()
        wake_at = min(self._list_at, self._agenda.next_due_at(now), now + self._longest_sleep)
        self._news.wait(wake_at - time.monotonic())
        self._news.clear()

    def _hint(self) -> None:
        self._hinted.set()
        self._news.set()

    def _list(self) -> None:
        self._hinted.clear()
        listing, now = list_folder(self._folder), time.monotonic()
        if listing.folders:
            self._absent_since = math.inf
        elif self._absent_since == math.inf:
            self._absent_since = now
            logger.warning(
                "The DAG folder %s is not there. Create it, or set %s.", self._folder, core.dags_folder
            )
        for path in self._agenda.update(listing) & self._running.keys():
            self._running[path].parse.cancel()
        may_return = not listing.folders and now < self._absent_since + ABSENCE_SECONDS
        settled = not may_return and self._store.keep_only(listing.dag_files)
        self._list_at = now + (self._refresh_seconds if settled else RETRY_SECONDS)

    def _collect(self) -> None:
        ended = [path for path, running in self._running.items() if running.outcome.done()]
        for running in map(self._running.pop, ended):
            parse, parsed = running.parse, running.outcome.result()
            if parse.cancelled:
                continue
            if parsed and self._store.record(parse, parsed):
                self._agenda.ended(parse.path, parsed, began_at=running.began_at, now=time.monotonic())
            else:
                self._agenda.postpone(parse.path, time.monotonic() + RETRY_SECONDS)

    def _start_due(self, nursery: Nursery, threads: ThreadPoolExecutor, now: float) -> None:
        for entry in self._agenda.due(now):
            if entry.path in self._running:
                continue
            load = sum(running.parse.load for running in self._running.values())
            if load >= self._slots * (2 if entry.edited else 1):
                return
            self._agenda.began(entry)
            parse = AttendedParse(entry.path)
            outcome = threads.submit(parse.attempt, nursery, self._news.set)
            self._running[entry.path] = Running(parse, now, outcome)
            outcome.add_done_callback(lambda _: self._news.set())


def _when_set(event: threading.Event, action: Callable[[], None]) -> None:
    def wait() -> None:
        event.wait()
        action()

    threading.Thread(target=wait, daemon=True).start()
