"""Looking after one DAG: creating the runs that its schedule calls for, and starting queued ones."""

from datetime import datetime, timedelta

from django.db.models import Count, Min, Q, QuerySet

from orchestrator.actions import backfills
from orchestrator.actions.runs import STARTED
from orchestrator.database import atomically
from orchestrator.journal import SCHEDULER, Changes
from orchestrator.models import AT_ONCE, Backfill, Dag, DagRun
from orchestrator.models.dag_run import ACTIVE
from orchestrator.scheduler.asset_runs import follow_assets
from orchestrator.scheduler.schedules import follow_schedule
from windvane.rules.capacity import at_max_active_runs, paused_reason
from windvane.rules.reasons import Reason, Why
from windvane.states import RunState

BATCH = 100
WHILE_LOCKED = timedelta(seconds=0.1)
BACKFILL_PAUSED = Reason(Why.BACKFILL, "Its backfill is paused.")


@atomically
def review_dag(dag_id: str) -> bool:
    """False if another scheduler has it."""
    dag = Dag.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=dag_id).first()
    if dag is None:
        return False
    with Changes(SCHEDULER) as changes:
        halt, backfill = _halt(dag), dag.backfills.filter(completed_at=None).first()
        own = dag.runs.filter(ACTIVE).exclude(backfill=backfill) if backfill else dag.runs.filter(ACTIVE)
        limit = dag.graph.spec.max_active_runs
        looks = (
            _create_runs(changes, dag, own, halt),
            _start_runs(changes, own.order_by("run_after", "pk"), limit, halt, whose="DAG"),
            _carry_on(changes, backfill, halt) if backfill else None,
        )
        changes.set(dag, review_at=min(filter(None, looks), default=None))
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


def _create_runs(
    changes: Changes, dag: Dag, active: QuerySet[DagRun], halt: Reason | None
) -> datetime | None:
    """This and the next two return when to look again."""

    def count_active() -> int:
        return active.filter(_due(changes.now)).count()

    reason, until = follow_schedule(changes, dag, halt, count_active)
    if not halt and (condition := dag.graph.spec.schedule.assets):
        for_assets = follow_assets(changes, dag, condition, count_active)
        reason = for_assets if for_assets and reason.code == Why.NO_SCHEDULE else reason
    changes.explain(dag, reason)
    return until


def _carry_on(changes: Changes, backfill: Backfill, halt: Reason | None) -> datetime | None:
    active = backfill.runs.filter(ACTIVE).order_by(
        "-logical_date" if backfill.run_backwards else "logical_date"
    )
    if not active.exists():
        backfill.completed_at = changes.now
        backfills.announce(changes, backfill, "completed")
        return None
    halt = halt or (BACKFILL_PAUSED if backfill.is_paused else None)
    return _start_runs(changes, active, backfill.max_active_runs, halt, whose="backfill")


def _start_runs(
    changes: Changes, active: QuerySet[DagRun], limit: int, halt: Reason | None, whose: str
) -> datetime | None:
    now = changes.now
    is_waiting = Q(state=RunState.QUEUED) & _due(now)
    tally = active.aggregate(
        running=Count("pk", filter=Q(state=RunState.RUNNING)),
        waiting=Count("pk", filter=is_waiting),
        next_run_after=Min("run_after", filter=Q(run_after__gt=now)),
        next_logical_date=Min("logical_date", filter=Q(logical_date__gt=now)),
    )
    next_due = min(filter(None, (tally["next_run_after"], tally["next_logical_date"])), default=None)
    # Runs are locked before their DAG, so waiting for one here could deadlock.
    free = active.filter(is_waiting).select_for_update(no_key=True, skip_locked=True)

    room = 0 if halt else max(min(limit - tally["running"], tally["waiting"]), 0)
    starting = list(free[: min(room, BATCH)])
    for run in starting:
        changes.move(run, RunState.RUNNING, STARTED, start_date=now, review_at=AT_ONCE)
    if len(starting) < room:
        return now + WHILE_LOCKED
    if len(starting) == tally["waiting"]:
        return next_due

    changes.write()
    refusal = halt or at_max_active_runs(whose, limit)
    unexplained = list(free.exclude(reason=refusal.message)[:BATCH])
    for run in unexplained:
        changes.explain(run, refusal)
    return now if len(unexplained) == BATCH else next_due
