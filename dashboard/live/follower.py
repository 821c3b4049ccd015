"""Tells the topics what the journal says, on a thread that never waits for a rendering."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection

from dashboard.live.topics import Topics
from orchestrator.database import surviving_outages
from orchestrator.journal import Cursor, events_after, latest_cursor
from orchestrator.journal.wakeups import Listener

GATHER_SECONDS = 0.05  # between two readings; the first event after a lull does not wait
LONGEST_WAIT_SECONDS = 4.0  # covers a lost wake-up
OUTAGE_SECONDS = 1.0
BATCH = 500


class Follower:
    def __init__(self, topics: Topics, after_news: Callable[[], None]) -> None:
        self.has_database = True
        self._topics = topics
        self._after_news = after_news
        self._cursor: Cursor | None = None

    @contextmanager
    def following(self) -> Iterator[None]:
        done = threading.Event()
        with Listener("journal") as listener:
            thread = threading.Thread(target=self._run, args=[listener, done], name="follower", daemon=True)
            thread.start()
            try:
                yield
            finally:
                done.set()
                listener.interrupt()
                thread.join()

    def _run(self, listener: Listener, done: threading.Event) -> None:
        stirred_at = time.monotonic()
        while not done.is_set():
            with surviving_outages("following the journal for open pages") as attempt:
                self._read()
            self.has_database = not attempt.failed
            if attempt.failed:
                self._cursor = None
            done.wait(OUTAGE_SECONDS if attempt.failed else GATHER_SECONDS)
            # On PostgreSQL an event is unreadable until older transactions end, and their ends
            # wake nobody. So after a wake-up look again soon, then ever more seldom.
            if listener.wait(min((time.monotonic() - stirred_at) / 2, LONGEST_WAIT_SECONDS)):
                stirred_at = time.monotonic()
        connection.close()

    def _read(self) -> None:
        events = [] if self._cursor is None else events_after(self._cursor, BATCH)
        if self._cursor is None or len(events) == BATCH:
            # Rendering everything is quicker than reading a backlog.
            self._cursor = latest_cursor()
            self._topics.distrust()
        elif events:
            self._cursor = Cursor.at(events[-1])
            self._topics.notice(events)
        else:
            return
        self._after_news()
