"""Which fragments are watched, and when each is next rendered."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from operator import attrgetter

from dashboard.live.fragment import Fragment
from dashboard.live.rendering import Rendering
from dashboard.rights import Rights
from orchestrator.database import OUTAGES
from orchestrator.models import Event

logger = logging.getLogger(__name__)

Watcher = Callable[[Rendering], None]  # called on the hub's thread, so it must not block

REST_PER_SECOND_OF_WORK = 3  # so that no fragment takes more than a quarter of a core from the tasks
RETRY_SECONDS = 5.0
TURN_SECONDS = 0.03  # of rendering, after which the journal is read again


class Topic:
    def __init__(self, fragment: Fragment, rights: Rights) -> None:
        self.fragment = fragment
        self.rights = rights
        self.watchers: set[Watcher] = set()
        self.stale_since: float | None = time.monotonic()
        self._rests_until = 0.0
        self._expires_at = math.inf

    @property
    def due_at(self) -> float:
        return max(self._expires_at if self.stale_since is None else self.stale_since, self._rests_until)

    @property
    def deadline(self) -> float:
        """What may rest long may also wait long, so a grid goes before a list."""
        return self.due_at + self.fragment.least_rest

    def distrust(self) -> None:
        if self.stale_since is None:
            self.stale_since = time.monotonic()

    def render(self) -> Rendering | None:
        started = time.thread_time()
        try:
            rendering = self.fragment.render(self.rights)
        except OUTAGES:
            raise
        except Exception:  # one broken fragment must not stop the others
            logger.exception("Could not render %r", self.fragment)
            self._expires_at = self._rests_until = time.monotonic() + RETRY_SECONDS
            return None
        rest = max(self.fragment.least_rest, (time.thread_time() - started) * REST_PER_SECOND_OF_WORK)
        self._rests_until = time.monotonic() + rest
        self._expires_at = time.monotonic() + rendering.good_for
        return rendering


class Topics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._topics: dict[tuple[Fragment, Rights], Topic] = {}

    def __bool__(self) -> bool:
        return bool(self._topics)

    def add(self, fragment: Fragment, rights: Rights, watcher: Watcher) -> None:
        with self._lock:
            topic = self._topics.setdefault((fragment, rights), Topic(fragment, rights))
            topic.watchers.add(watcher)
            topic.distrust()  # an earlier rendering could be older than the newcomer's page

    def remove(self, fragment: Fragment, rights: Rights, watcher: Watcher) -> None:
        with self._lock:
            topic = self._topics[fragment, rights]
            topic.watchers.remove(watcher)
            if not topic.watchers:
                del self._topics[fragment, rights]

    def notice(self, events: Sequence[Event]) -> None:
        for topic in self._all():
            if topic.stale_since is None and any(map(topic.fragment.concerns, events)):
                topic.distrust()

    def distrust(self) -> None:
        for topic in self._all():
            topic.distrust()

    def publish_due(self) -> None:
        now = time.monotonic()
        for topic in sorted((each for each in self._all() if each.due_at <= now), key=attrgetter("deadline")):
            if time.monotonic() - now > TURN_SECONDS:
                return
            with self._lock:
                topic.stale_since, watchers = None, list(topic.watchers)
            if rendering := topic.render():
                for watcher in watchers:
                    watcher(rendering)

    def seconds_until_due(self) -> float:
        return min((topic.due_at for topic in self._all()), default=math.inf) - time.monotonic()

    def _all(self) -> list[Topic]:
        with self._lock:
            return list(self._topics.values())
