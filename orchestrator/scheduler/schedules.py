"""Creating a DAG's scheduled runs. The next one is planned ahead, and kept on the DAG's row."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import Q

from orchestrator.actions import timetables
from orchestrator.actions.runs import create_run
from orchestrator.journal import Changes
from orchestrator.models import Dag
from windvane.rules.capacity import run_refusal
from windvane.rules.reasons import Reason, Why, instant
from windvane.sdk.timetables.base import DagRunInfo, DataInterval
from windvane.sdk.timetables.planning import next_run
from windvane.states import RunType

BATCH = 50
# A plan that has waited this long is made anew: without catchup, a later run may have taken its place.
STALE_AFTER = timedelta(seconds=30)

UNSCHEDULED = Reason(Why.NO_SCHEDULE, "It has no schedule, and runs when it is triggered.")
CATCHING_UP = Reason(Why.READY, "It is catching up on its schedule.")
EXHAUSTED = Reason(Why.NO_SCHEDULE, "Its schedule has no more runs.")


def follow_schedule(
    changes: Changes, dag: Dag, halt: Reason | None, count_active: Callable[[], int]
) -> tuple[Reason, datetime | None]:
    """Create the runs that are due. Returns why there is no further one, and when to look again."""
    spec = dag.graph.spec
    if spec.schedule.timetable == "NullTimetable":
        return halt or UNSCHEDULED, None
    plan = _kept_plan(dag, changes.now) or next_run(spec.schedule, _last_interval(dag), changes.now)
    for _ in range(BATCH):
        _keep(changes, dag, plan)
        if halt or plan is None:
            return halt or EXHAUSTED, None
        if plan.run_after > changes.now:
            return Reason(Why.NOT_DUE, f"The next run is due at {instant(plan.run_after)}."), plan.run_after
        if refusal := run_refusal(spec, active=count_active()):
            return refusal, None  # a run that ends calls for a review
        _create(changes, dag, plan)
        plan = next_run(spec.schedule, plan.data_interval, changes.now)
    _keep(changes, dag, plan)
    return CATCHING_UP, changes.now


def _kept_plan(dag: Dag, now: datetime) -> DagRunInfo | None:
    run_after, start, end = dag.next_run_after, dag.next_interval_start, dag.next_interval_end
    if not (run_after and start and end) or dag.graph.spec.schedule.timetable == "ContinuousTimetable":
        return None
    return None if run_after < now - STALE_AFTER else DagRunInfo(run_after, DataInterval(start, end))


def _keep(changes: Changes, dag: Dag, plan: DagRunInfo | None) -> None:
    run_after, (start, end) = plan or (None, (None, None))
    changes.set(dag, next_run_after=run_after, next_interval_start=start, next_interval_end=end)


def _last_interval(dag: Dag) -> DataInterval | None:
    scheduled = dag.runs.filter(run_type=RunType.SCHEDULED).order_by("-logical_date")
    last = scheduled.values_list("data_interval_start", "data_interval_end").first()
    return DataInterval(last[0], last[1]) if last and last[0] and last[1] else None


def _create(changes: Changes, dag: Dag, plan: DagRunInfo) -> None:
    """A run that someone triggered for the same logical date stands in for the scheduled one."""
    logical_date = plan.data_interval.start
    run_id = timetables.run_id(RunType.SCHEDULED, plan)
    if not dag.runs.filter(Q(logical_date=logical_date) | Q(run_id=run_id)).exists():
        create_run(
            changes,
            dag,
            run_id=run_id,
            run_type=RunType.SCHEDULED,
            run_after=plan.run_after,
            logical_date=logical_date,
            interval=plan.data_interval,
        )
