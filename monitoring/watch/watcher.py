"""One pass over the duties."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache, partial

from django.db import transaction
from django.utils import timezone

from monitoring.models import Bookmark
from monitoring.watch.duty import Duty, Reader, Round
from orchestrator.database import OUTAGES
from orchestrator.journal import Cursor, events_after
from orchestrator.models import Event

logger = logging.getLogger(__name__)

BATCH = 1000


class Watcher:
    def __init__(self, duties: Sequence[Duty]) -> None:
        self._readers = [duty for duty in duties if isinstance(duty, Reader)]
        self._rounds = [duty for duty in duties if isinstance(duty, Round)]
        self._next_made: dict[str, datetime] = {}

    def read_journal(self) -> bool:
        """Give each reader one batch. True if there is more."""
        batch_after = cache(partial(events_after, limit=BATCH))  # readers are mostly abreast
        bookmarks = Bookmark.objects.in_bulk()
        is_behind = False
        for reader in self._readers:
            bookmark = bookmarks.get(reader.name) or Bookmark.objects.get_or_create(reader=reader.name)[0]
            with _failing_alone(reader):
                if events := batch_after(bookmark.cursor):
                    _hand_over(events, reader.read, bookmark)
                    is_behind |= len(events) == BATCH
        return is_behind

    def make_due_rounds(self) -> None:
        for each in self._rounds:
            now = timezone.now()
            if self._next_made.get(each.name, now) <= now:
                self._next_made[each.name] = now + timedelta(seconds=each.every_seconds)
                with _failing_alone(each):
                    each.make()


@transaction.atomic
def _hand_over(events: list[Event], read: Callable[[Sequence[Event]], None], bookmark: Bookmark) -> None:
    # The bookmark is the fence: a server that was frozen while its lease ran out finds it moved.
    last = Cursor.at(events[-1])
    as_read = Bookmark.objects.filter(pk=bookmark.pk, event_id=bookmark.event_id)
    if as_read.update(transaction_id=last.transaction_id, event_id=last.id):
        read(events)


@contextmanager
def _failing_alone(duty: Duty) -> Iterator[None]:
    try:
        yield
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Monitoring failed at %s, and will try again", duty.name)
