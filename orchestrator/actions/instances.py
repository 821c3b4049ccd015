"""The steps on task instances that several actions, and the scheduler, share."""

from collections.abc import Iterable
from typing import Any

from orchestrator.database import storable
from orchestrator.journal import Changes, statements
from orchestrator.models import DagRun, TaskInstance
from windvane.rules.graph import Graph
from windvane.rules.reasons import Reason, Why
from windvane.rules.trigger_rules import Upstream, judge
from windvane.spec import TaskSpec
from windvane.states import TaskState

RUN_NOT_STARTED = Reason(Why.RUN_QUEUED, "Its run has not started.")


def create_instances(changes: Changes, run: DagRun, tasks: Iterable[TaskSpec]) -> None:
    graph = run.graph
    shared = {"dag_run_id": run.pk, "dag_id": run.dag_id, "reason_since": changes.now}
    statements.insert(
        TaskInstance, [shared | _first_columns(graph, task) | copied_columns(graph, task) for task in tasks]
    )


def copied_columns(graph: Graph, task: TaskSpec) -> dict[str, Any]:
    return {
        "operator": storable(task.operator),
        "pool": task.pool,
        "pool_slots": task.pool_slots,
        "queue": task.queue,
        "priority": graph.priority(task),
        "has_own_limits": (task.max_active_tis_per_dag, task.max_active_tis_per_dagrun) != (None, None),
    }


def end(changes: Changes, ti: TaskInstance, state: TaskState, reason: Reason) -> None:
    """End a task instance from outside. If it is running, its next report is told to stop."""
    withdraw(changes, ti)
    ended = ti.end_date if ti.state == state and ti.end_date else changes.now
    changes.move(ti, state, reason, start_date=ti.start_date or ended, end_date=ended, resume_at=None)


def start_over(changes: Changes, ti: TaskInstance, reason: Reason) -> None:
    dates = dict.fromkeys(("scheduled_at", "queued_at", "start_date", "end_date"))
    changes.move(ti, TaskState.NONE, reason, **dates)


def ruled_out_by(chooser: str) -> Reason:
    return Reason(Why.BRANCH, f"Task {chooser!r} ruled it out.")


def withdraw(changes: Changes, ti: TaskInstance) -> None:
    """Take back a launch that no worker has claimed. It does not count as a try."""
    if ti.state == TaskState.QUEUED:
        changes.set(ti, launch_id=None, try_number=ti.try_number - 1, queued_at=None)
        changes.wake_scheduler()


def _first_columns(graph: Graph, task: TaskSpec) -> dict[str, Any]:
    # The reason that the scheduler would give, so that starting the run rewrites only its first tasks.
    verdict = judge(task.trigger_rule, Upstream(pending=graph.parents[task.task_id]))
    code, message = RUN_NOT_STARTED if verdict.state else verdict.reason
    return {"task_id": task.task_id, "max_tries": task.retries, "reason_code": code, "reason": message}
