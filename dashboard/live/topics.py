"""Which fragments are watched, and when each is next rendered."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from operator import attrgetter

from django.template.loader import render_to_string

from dashboard.live.fragment import Fragment
from dashboard.live.rendering import Move, Picture, Rendering
from orchestrator.access.rights import Rights
from orchestrator.database import OUTAGES
from orchestrator.models import Event

logger = logging.getLogger(__name__)

Watcher = Callable[[Picture], None]  # called on the hub's threads, so it must not block

REST_PER_SECOND_OF_WORK = 3  # so that no fragment takes more than a quarter of a core from the tasks
RETRY_SECONDS = 5.0


class Topic:
    """One thread tells it of events while another renders it."""

    def __init__(self, fragment: Fragment, rights: Rights) -> None:
        self.fragment = fragment
        self.rights = rights
        self.watchers: frozenset[Watcher] = frozenset()
        self._stale_since: float | None = time.monotonic()
        self.is_pressing = False
        self._rests_until = self._recovers_until = 0.0
        self._expires_at = math.inf
        self._lock = threading.Lock()
        self._rendering: Rendering | None = None
        self._audience: frozenset[Watcher] = frozenset()  # a newcomer's page may be newer than the rendering
        self._moves: list[Move] = []

    @property
    def due_at(self) -> float:
        if self.is_pressing:
            return self._recovers_until
        return max(self._expires_at if self._stale_since is None else self._stale_since, self._rests_until)

    @property
    def deadline(self) -> float:
        """What may rest long may also wait long, so an open task goes before a list."""
        return -math.inf if self.is_pressing else self.due_at + self.fragment.least_rest

    def distrust(self) -> None:
        with self._lock:
            if self._stale_since is None:
                self._stale_since = time.monotonic()

    def notice(self, events: Sequence[Event]) -> None:
        if moves := self.fragment.moves_in(events):
            with self._lock:
                self._moves += moves
                self._publish()
        if any(map(self.fragment.cannot_wait, events)):
            self.is_pressing = True
        elif self._stale_since is None and any(map(self.fragment.concerns, events)):
            self.distrust()

    def refresh(self) -> None:
        with self._lock:
            self._stale_since, audience, outdated = None, self.watchers, len(self._moves)
            self.is_pressing = False
        rendering = self._render()
        with self._lock:
            del self._moves[:outdated]
            self._rendering, self._audience = rendering, audience
            self._publish()

    def _render(self) -> Rendering:
        started = time.thread_time()
        try:
            rendering = self.fragment.render(self.rights)
        except OUTAGES:
            self.distrust()
            raise
        except Exception:  # one broken fragment must not stop the others
            logger.exception("Could not render %r", self.fragment)
            self._expires_at = self._rests_until = time.monotonic() + RETRY_SECONDS
            return Rendering(render_to_string("dashboard/parts/broken.html"), {}, RETRY_SECONDS)
        now, work = time.monotonic(), time.thread_time() - started
        self._recovers_until = now + work * REST_PER_SECOND_OF_WORK
        self._rests_until = max(now + self.fragment.least_rest, self._recovers_until)
        self._expires_at = now + rendering.good_for
        return rendering

    def _publish(self) -> None:
        if self._rendering:
            picture = Picture(self._rendering, tuple(self._moves))
            for watcher in self._audience & self.watchers:
                watcher(picture)


class Topics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._topics: dict[tuple[Fragment, Rights], Topic] = {}

    def __bool__(self) -> bool:
        return bool(self._topics)

    def add(self, fragment: Fragment, rights: Rights, watcher: Watcher) -> None:
        with self._lock:
            topic = self._topics.setdefault((fragment, rights), Topic(fragment, rights))
            topic.watchers |= {watcher}
            topic.distrust()

    def remove(self, fragment: Fragment, rights: Rights, watcher: Watcher) -> None:
        with self._lock:
            topic = self._topics[fragment, rights]
            topic.watchers -= {watcher}
            if not topic.watchers:
                del self._topics[fragment, rights]

    def notice(self, events: Sequence[Event]) -> None:
        for topic in self._all():
            topic.notice(events)

    def distrust(self) -> None:
        for topic in self._all():
            topic.distrust()

    def refresh_most_urgent(self) -> None:
        now = time.monotonic()
        if due := [topic for topic in self._all() if topic.due_at <= now]:
            min(due, key=attrgetter("deadline")).refresh()

    def are_pressing(self) -> bool:
        return any(topic.is_pressing for topic in self._all())

    def seconds_until_due(self) -> float:
        return min((topic.due_at for topic in self._all()), default=math.inf) - time.monotonic()

    def _all(self) -> list[Topic]:
        with self._lock:
            return list(self._topics.values())
