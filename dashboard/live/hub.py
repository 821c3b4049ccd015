"""Follows the journal for this server's open pages. Its threads exist only while somebody watches."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from dashboard.live.fragment import Fragment
from dashboard.live.topics import Topics, Watcher
from dashboard.rights import Rights
from orchestrator.database import surviving_outages
from orchestrator.journal import Cursor, events_after, latest_cursor
from orchestrator.journal.wakeups import Listener

GATHER_SECONDS = 0.015  # between two readings of the journal
LONGEST_WAIT_SECONDS = 4.0  # covers a lost wake-up
OUTAGE_SECONDS = 1.0
BATCH = 500


class Hub:
    def __init__(self) -> None:
        self.has_database = True
        self.thread: threading.Thread | None = None
        self._topics = Topics()
        self._lock = threading.Lock()
        self._stirred = threading.Event()
        self._cursor: Cursor | None = None

    def watch(self, fragment: Fragment, rights: Rights, watcher: Watcher) -> None:
        with self._lock:
            self._topics.add(fragment, rights, watcher)
            if self.thread is None:
                self._cursor = None
                self.thread = threading.Thread(target=self._run, name="feed", daemon=True)
                self.thread.start()
        self._stirred.set()

    def unwatch(self, fragment: Fragment, rights: Rights, watcher: Watcher) -> None:
        self._topics.remove(fragment, rights, watcher)
        self._stirred.set()

    def _run(self) -> None:
        patience = GATHER_SECONDS
        with _stirring_on_commits(self._stirred):
            while self._is_wanted():
                self._catch_up()
                time.sleep(GATHER_SECONDS if self.has_database else OUTAGE_SECONDS)
                # On PostgreSQL an event is unreadable until older transactions end, and their ends
                # wake nobody. So after a wake-up look again soon, then ever more seldom.
                stirred = self._stirred.wait(min(patience, self._topics.seconds_until_due()))
                patience = GATHER_SECONDS if stirred else min(2 * patience, LONGEST_WAIT_SECONDS)
                self._stirred.clear()
        connection.close()

    def _is_wanted(self) -> bool:
        with self._lock:
            if not self._topics:
                self.thread = None
            return self.thread is not None

    def _catch_up(self) -> None:
        with surviving_outages("updating open pages") as attempt:
            self._read_journal()
            self._topics.publish_due()
        self.has_database = not attempt.failed
        if attempt.failed:
            self._cursor = None
        elif getattr(connection, "pool", None):
            connection.close()  # back to the pool, which the pages share

    def _read_journal(self) -> None:
        events = [] if self._cursor is None else events_after(self._cursor, BATCH)
        if self._cursor is None or len(events) == BATCH:
            # Rendering everything is quicker than reading a backlog.
            self._cursor = latest_cursor()
            self._topics.distrust()
        elif events:
            self._cursor = Cursor.at(events[-1])
            self._topics.notice(events)


@contextmanager
def _stirring_on_commits(stirred: threading.Event) -> Iterator[None]:
    done = threading.Event()

    def listen(listener: Listener) -> None:
        while not done.wait(GATHER_SECONDS):
            listener.wait(60)
            stirred.set()

    with Listener("journal") as listener:
        thread = threading.Thread(target=listen, args=[listener], name="feed-listener", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            listener.interrupt()
            thread.join()


hub = Hub()
