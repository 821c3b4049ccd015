"""Looking after one DAG: creating the runs that its schedule calls for, and starting queued ones."""

from datetime import datetime, timedelta

from django.db.models import Count, Min, Q, QuerySet

from orchestrator.actions.runs import STARTED
from orchestrator.database import atomically
from orchestrator.journal import SCHEDULER, Changes
from orchestrator.models import AT_ONCE, Dag, DagRun
from orchestrator.models.dag_run import ACTIVE
from orchestrator.scheduler.schedules import follow_schedule
from windvane.rules.capacity import paused_reason, run_refusal
from windvane.rules.reasons import Reason, Why
from windvane.states import RunState

BATCH = 100
WHILE_LOCKED = timedelta(seconds=0.1)


@atomically
def review_dag(dag_id: str) -> bool:
    """False if another scheduler has it."""
    dag = Dag.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=dag_id).first()
    if dag is None:
        return False
    with Changes(SCHEDULER) as changes:
        halt = _halt(dag)
        next_run = follow_schedule(changes, dag, halt, lambda: _due_runs(dag, changes.now).count())
        next_start = _start_queued_runs(changes, dag, halt)
        changes.set(dag, review_at=min(filter(None, (next_run, next_start)), default=None))
    return True


def _halt(dag: Dag) -> Reason | None:
    """Why no run is created or started, whatever the schedule says."""
    if dag.is_stale:
        return Reason(Why.REMOVED, f"{dag.file} no longer defines DAG {dag.dag_id!r}.")
    if dag.has_import_errors:
        return Reason(Why.IMPORT_ERROR, f"{dag.file} has an import error.")
    return paused_reason(dag.dag_id) if dag.is_paused else None


def _due(now: datetime) -> Q:
    return Q(run_after__lte=now) & (Q(logical_date=None) | Q(logical_date__lte=now))


def _due_runs(dag: Dag, now: datetime) -> QuerySet[DagRun]:
    return dag.runs.filter(ACTIVE, _due(now))


def _start_queued_runs(changes: Changes, dag: Dag, halt: Reason | None) -> datetime | None:
    """Returns when to look again."""
    now = changes.now
    tally = dag.runs.filter(ACTIVE).aggregate(
        running=Count("pk", filter=Q(state=RunState.RUNNING)),
        queued=Count("pk", filter=Q(state=RunState.QUEUED) & _due(now)),
        next_run_after=Min("run_after", filter=Q(run_after__gt=now)),
        next_logical_date=Min("logical_date", filter=Q(logical_date__gt=now)),
    )
    next_due = min(filter(None, (tally["next_run_after"], tally["next_logical_date"])), default=None)
    queued = _due_runs(dag, now).filter(state=RunState.QUEUED).order_by("run_after", "pk")
    # Runs are locked before their DAG, so waiting for one here could deadlock.
    free = queued.select_for_update(no_key=True, skip_locked=True)

    spec = dag.graph.spec
    room = 0 if halt else max(min(spec.max_active_runs - tally["running"], tally["queued"]), 0)
    starting = list(free[: min(room, BATCH)]) if room else []
    for run in starting:
        changes.move(run, RunState.RUNNING, STARTED, start_date=now, review_at=AT_ONCE)
    if len(starting) < room:
        return now + WHILE_LOCKED
    if len(starting) == tally["queued"]:
        return next_due

    changes.write()
    refusal = halt or run_refusal(spec, active=tally["running"] + room, paused=False)
    assert refusal
    unexplained = list(free.exclude(reason=refusal.message)[:BATCH])
    for run in unexplained:
        changes.explain(run, refusal)
    return now if len(unexplained) == BATCH else next_due
