"""Looking after one run: following what changed down its graph, and ending it when nothing is left."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Q

from orchestrator.actions import callbacks, instances
from orchestrator.actions.runs import STARTED, end_run
from orchestrator.database import atomically
from orchestrator.journal import SCHEDULER, Changes
from orchestrator.models import DagRun, TaskInstance
from orchestrator.models.tracked import AWAITS_REVIEW
from orchestrator.scheduler.readiness import Readiness
from orchestrator.scheduler.roster import Roster
from windvane.rules.reasons import Reason, Why
from windvane.rules.run_outcome import run_outcome
from windvane.rules.trigger_rules import Verdict
from windvane.states import FINISHED_STATES, UNFINISHED_STATES, RunState, TaskState

WAITS_FOR_UPSTREAM = Q(state=TaskState.NONE, reason_code=Why.UPSTREAM)
CAN_MOVE_ON = AWAITS_REVIEW | (Q(state__in=UNFINISHED_STATES) & ~WAITS_FOR_UPSTREAM)


@atomically
def review_run(key: int) -> bool:
    """False if someone else has it."""
    runs = DagRun.objects.select_for_update(no_key=True, skip_locked=True, of=("self",))
    if (run := runs.select_related("dag").defer("conf", "note").filter(pk=key).first()) is None:
        return False
    with Changes(SCHEDULER) as changes:
        RunReview(changes, run).carry_out()
    return True


class RunReview:
    def __init__(self, changes: Changes, run: DagRun) -> None:
        self._changes, self._run, self._graph = changes, run, run.graph
        self._roster = Roster(run)
        self._readiness = Readiness(run, self._roster, changes.now)
        self._ended: set[str] = set()
        self._scheduled_any = False

    def carry_out(self) -> None:
        changes, run = self._changes, self._run
        due = self._roster.hold(run.task_instances.filter(review_at__lte=changes.now))
        for ti in due:
            changes.set(ti, review_at=None)
        self._ended = {ti.task_id for ti in due if ti.state in FINISHED_STATES}
        whole = run.review_at is not None and run.review_at <= changes.now
        if run.state != RunState.RUNNING:
            changes.set(run, review_at=None)  # if it is queued, it is reviewed as a whole when it starts
        elif (deadline := self._deadline()) and deadline <= changes.now:
            self._time_out()
        else:
            changes.explain(run, STARTED, review_at=deadline)
            concerned = {ti.task_id for ti in due if ti.state not in FINISHED_STATES} | self._below(
                self._ended
            )
            self._decide(self._graph.tasks.keys() if whole else concerned & self._graph.tasks.keys())
            self._conclude()
        self._tell_later_runs()

    def _decide(self, task_ids: Collection[str]) -> None:
        """In waves: a task that ends without running lets those below it be decided in the same review."""
        while wave := self._roster.waiting(task_ids):
            self._roster.read_states({parent for ti in wave for parent in self._graph.parents[ti.task_id]})
            for ti in wave:
                self._apply(ti, self._readiness.verdict(ti))
            ended = {ti.task_id for ti in wave if ti.state in FINISHED_STATES}
            self._ended |= ended
            task_ids = self._below(ended)

    def _apply(self, ti: TaskInstance, verdict: Verdict) -> None:
        changes, task = self._changes, self._graph.tasks[ti.task_id]
        changes.set(ti, review_at=verdict.until)
        if verdict.state is None:
            changes.explain(ti, verdict.reason)
        elif verdict.state == TaskState.SCHEDULED:
            columns = instances.copied_columns(self._graph, task)  # the run may follow a newer version now
            changes.move(
                ti, verdict.state, verdict.reason, scheduled_at=changes.now, resume_at=None, **columns
            )
            self._scheduled_any = True
        else:
            changes.set(ti, try_number=ti.try_number + (verdict.state == TaskState.SUCCESS))
            instances.end(changes, ti, verdict.state, verdict.reason)

    def _below(self, task_ids: Collection[str]) -> set[str]:
        return {child for task_id in task_ids for child in self._graph.children.get(task_id, ())}

    def _conclude(self) -> None:
        if self._scheduled_any:
            return
        self._changes.write()
        members = self._run.task_instances
        if members.filter(CAN_MOVE_ON).exists():
            return
        rows = members.order_by("pk").values_list("task_id", "state")
        self._end(*run_outcome(self._graph, [(task_id, TaskState(state)) for task_id, state in rows]))

    def _deadline(self) -> datetime | None:
        timeout, start = self._graph.spec.dagrun_timeout, self._run.start_date
        return start + timedelta(seconds=timeout) if timeout is not None and start else None

    def _time_out(self) -> None:
        limit = f"dagrun_timeout of {timedelta(seconds=self._graph.spec.dagrun_timeout or 0)}"
        unfinished = self._roster.hold(
            self._run.task_instances.filter(state__in=UNFINISHED_STATES).order_by("pk")
        )
        for ti in unfinished:
            instances.end(
                self._changes, ti, TaskState.SKIPPED, Reason(Why.TIMED_OUT, f"Its run passed the {limit}.")
            )
            self._ended.add(ti.task_id)
        reason = Reason(Why.TIMED_OUT, f"It passed the {limit}.")
        self._end(RunState.FAILED, reason, unfinished[0].task_id if unfinished else None)

    def _end(self, state: RunState, reason: Reason, deciding_task_id: str | None) -> None:
        end_run(self._changes, self._run, state, reason)
        callbacks.after_run(self._changes, self._run, reason, deciding_task_id)

    def _tell_later_runs(self) -> None:
        if self._ended and self._graph.looks_back:
            held_back = TaskInstance.objects.filter(
                AWAITS_REVIEW, dag_id=self._run.dag_id, reason_code=Why.PAST
            )
            self._changes.nudge(held_back.exclude(dag_run=self._run))
