"""What a rehearsal asks of its engine, beside the calls that any task makes."""

from datetime import datetime

from windvane.calls import Call, XComInfo
from windvane.protocol import Message, Result, RunInfo, TaskInfo, Work
from windvane.spec import DagSpec, JsonText


class Step(Message, kw_only=True):
    work: Work | None = None
    is_over: bool = False


class Ending(Message, kw_only=True):
    run: RunInfo
    tasks: tuple[TaskInfo, ...]
    reasons: dict[str, str]  # by task id
    xcoms: tuple[tuple[str, XComInfo], ...]  # with their keys, the latest first


class BeginRun(Call[None], kw_only=True):
    spec: DagSpec
    file: str
    run_after: datetime
    logical_date: datetime | None
    conf: JsonText


class NextStep(Call[Step], kw_only=True):
    pass


class FinishWork(Call[None], kw_only=True):
    result: Result


class GetEnding(Call[Ending], kw_only=True):
    pass
