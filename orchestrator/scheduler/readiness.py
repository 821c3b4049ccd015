"""Whether a waiting task instance may start: the rules in their order, and the facts that they need."""

import json
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cached_property

from orchestrator.actions.instances import ruled_out_by
from orchestrator.models import DagRun, TaskInstance, XCom
from orchestrator.scheduler.roster import Roster
from windvane.rules import past
from windvane.rules.capacity import paused_reason
from windvane.rules.reasons import Reason, Why
from windvane.rules.trigger_rules import READY, Upstream, Verdict, judge
from windvane.spec import TaskSpec
from windvane.states import RunType, TaskState

CHOICE_KEY = "skipmixin_key"
RECHECK_PAST = timedelta(seconds=10)  # a task's end is announced, but a deleted or added run is not

NOTHING_TO_RUN = Verdict(TaskState.SUCCESS, Reason(Why.SUCCEEDED, "It has nothing to run."))
STILL_STOPPING = Verdict(None, Reason(Why.PREVIOUS_TRY, "Waiting for the previous try's processes to end."))


class Readiness:
    def __init__(self, run: DagRun, roster: Roster, now: datetime) -> None:
        self._run, self._graph, self._roster, self._now = run, run.graph, roster, now
        self._choices: dict[str, dict[str, list[str]]] = {}

    def verdict(self, ti: TaskInstance) -> Verdict:
        task = self._graph.tasks[ti.task_id]
        return (
            self._retry_delay(ti)
            or (STILL_STOPPING if ti.launch_id else None)
            or self._branch(task)
            or self._trigger_rule(task)
            or self._past(task)
            or self._noop(task)
            or READY
        )

    def _retry_delay(self, ti: TaskInstance) -> Verdict | None:
        if ti.resume_at and ti.resume_at > self._now:
            return Verdict(None, Reason(Why(ti.reason_code), ti.reason), ti.resume_at)
        return None

    def _branch(self, task: TaskSpec) -> Verdict | None:
        """A task that a branch ruled out is skipped again when it is cleared."""
        choosers = (
            each for each in self._graph.parents[task.task_id] if self._graph.tasks[each].skips_downstream
        )
        for chooser, state in self._roster.states(choosers):
            choice = self._choice(chooser) if state == TaskState.SUCCESS else {}
            followed = choice.get("followed", [task.task_id])
            if task.task_id not in followed or task.task_id in choice.get("skipped", ()):
                return Verdict(TaskState.SKIPPED, ruled_out_by(chooser))
        return None

    def _choice(self, chooser: str) -> dict[str, list[str]]:
        if chooser not in self._choices:
            stored = XCom.objects.filter(
                task_instance__dag_run=self._run, task_instance__task_id=chooser, key=CHOICE_KEY
            )
            choice = json.loads(stored.values_list("value", flat=True).first() or "{}")
            self._choices[chooser] = choice if isinstance(choice, dict) else {}
        return self._choices[chooser]

    def _trigger_rule(self, task: TaskSpec) -> Verdict | None:
        verdict = judge(
            task.trigger_rule, Upstream.of(self._roster.states(self._graph.parents[task.task_id]))
        )
        return None if verdict is READY else verdict

    def _past(self, task: TaskSpec) -> Verdict | None:
        if not (task.depends_on_past and (previous := self._previous_run) and previous.logical_date):
            return None
        if (start := self._graph.start_date(task)) and previous.logical_date < start:
            return None
        states = defaultdict(list)
        concerned = previous.task_instances.filter(task_id__in=(task.task_id, *task.downstream))
        for task_id, state in concerned.values_list("task_id", "state"):
            states[task_id].append(TaskState(state))
        earlier = TaskInstance.objects.filter(dag_run__in=self._run.earlier_runs(), task_id=task.task_id)
        ever_ran = task.task_id in states or earlier.exists()
        reason = past.refusal(task, previous.run_id, states, ever_ran=ever_ran)
        return Verdict(None, reason, self._now + RECHECK_PAST) if reason else None

    @cached_property
    def _previous_run(self) -> DagRun | None:
        earlier = self._run.earlier_runs()
        return (
            earlier.exclude(run_type=RunType.MANUAL) if self._graph.spec.schedule.catchup else earlier
        ).first()

    def _noop(self, task: TaskSpec) -> Verdict | None:
        if not task.is_noop:
            return None
        return Verdict(None, paused_reason(self._run.dag_id)) if self._run.dag.is_paused else NOTHING_TO_RUN
