"""Following the journal without missing an event.

On PostgreSQL ids do not commit in order. So events are ordered by transaction, and one is read only
when every earlier transaction has ended.
"""

from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL

from orchestrator.database import is_postgresql
from orchestrator.models import Event


class Cursor(NamedTuple):
    transaction_id: int = 0
    id: int = 0

    @classmethod
    def at(cls, event: Event) -> "Cursor":
        return cls(event.transaction_id, event.id)


def latest_cursor() -> Cursor:
    event = _settled_events().last()
    return Cursor.at(event) if event else Cursor()


def events_after(cursor: Cursor, limit: int = 1000) -> list[Event]:
    later = Q(transaction_id__gt=cursor.transaction_id) | Q(id__gt=cursor.id)
    if not is_postgresql():
        later = Q(transaction_id=0, id__gt=cursor.id)
    return list(_settled_events().filter(later, transaction_id__gte=cursor.transaction_id)[:limit])


def _settled_events() -> QuerySet[Event]:
    events = Event.objects.order_by("transaction_id", "id")
    if is_postgresql():
        return events.filter(transaction_id__lt=RawSQL("txid_snapshot_xmin(txid_current_snapshot())", ()))
    return events
