"""The latest reasons of a DAG, a run or a task instance, word for word."""

from datetime import datetime
from typing import NamedTuple

from monitoring.insights.why import Subject
from orchestrator.models import Event
from windvane.rules.reasons import Why

SHOWN = 50


class PastReason(NamedTuple):
    id: int
    state: str
    code: str
    message: str
    since: datetime
    until: datetime | None


def past_reasons(subject: Subject) -> list[PastReason]:
    """The latest first."""
    names = {"run_id": "", "task_id": ""} | subject.subject()
    names.pop("try_number", None)
    events = Event.objects.filter(**names, code__in=Why.__members__.values()).order_by("-id")
    rows = list(events.values_list("id", "new_state", "code", "message", "at")[:SHOWN])
    ends = [None, *(at for *_, at in rows)]
    return [PastReason(*row, until) for row, until in zip(rows, ends, strict=False)]
