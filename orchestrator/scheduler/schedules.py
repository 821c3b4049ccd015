"""Creating a DAG's scheduled runs. The next one is planned ahead, and kept on the DAG's row."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import Q

from orchestrator.actions import timetables
from orchestrator.actions.runs import create_run
from orchestrator.actions.timetables import NamedRun
from orchestrator.journal import Changes
from orchestrator.models import Dag
from orchestrator.scheduler.inquiries import FRESH_FOR, inquiries
from windvane.rules.capacity import run_refusal
from windvane.rules.reasons import Reason, Why, instant
from windvane.sdk.timetables.base import DagRunInfo
from windvane.sdk.timetables.planning import next_run
from windvane.states import RunType
from windvane.worker.timetables.messages import NextRuns, PlannedRun

BATCH = 50
# A plan that has waited this long is made anew: without catchup, a later run may have taken its place.
STALE_AFTER = timedelta(seconds=30)
# A user's own timetable may change its mind. Too near to a run, it might pass that run by.
ASK_AGAIN_AFTER = timedelta(minutes=5)
SETTLED_WITHIN = timedelta(minutes=2)

UNSCHEDULED = Reason(Why.NO_SCHEDULE, "It has no schedule, and runs when it is triggered.")
CATCHING_UP = Reason(Why.READY, "It is catching up on its schedule.")
EXHAUSTED = Reason(Why.NO_SCHEDULE, "Its schedule has no more runs.")
ASKING = Reason(Why.TIMETABLE, "Its timetable is being asked for the next run.")


def follow_schedule(
    changes: Changes, dag: Dag, halt: Reason | None, count_active: Callable[[], int]
) -> tuple[Reason, datetime | None]:
    """Create the runs that are due. Returns why there is no further one, and when to look again."""
    spec = dag.graph.spec
    if spec.schedule.timetable == "NullTimetable":
        return halt or UNSCHEDULED, None
    if timetables.is_custom(dag):
        return (halt, None) if halt else _follow_custom(changes, dag, count_active)
    plan = _kept_plan(dag, changes.now) or next_run(spec.schedule, timetables.last_interval(dag), changes.now)
    for _ in range(BATCH):
        _keep(changes, dag, plan)
        if halt or plan is None:
            return halt or EXHAUSTED, None
        if plan.run_after > changes.now:
            return _not_due(plan), plan.run_after
        if refusal := run_refusal(spec, active=count_active()):
            return refusal, None  # a run that ends calls for a review
        _create(changes, dag, plan)
        plan = next_run(spec.schedule, plan.data_interval, changes.now)
    _keep(changes, dag, plan)
    return CATCHING_UP, changes.now


def _follow_custom(
    changes: Changes, dag: Dag, count_active: Callable[[], int]
) -> tuple[Reason, datetime | None]:
    """One run at most, since the next takes another question. Its answer calls for another review."""
    now, plan = changes.now, _kept_plan(dag, changes.now)
    if plan is None or plan.run_after > now + SETTLED_WITHIN:
        inquiry = inquiries.answered(dag, _question(dag), now)
        if inquiry is None:
            return _while_asking(dag, plan), now + FRESH_FOR
        if inquiry.error:
            return Reason(Why.TIMETABLE, inquiry.error), now + FRESH_FOR
        _keep(changes, dag, plan := inquiry.plan)
    if plan is None:
        return EXHAUSTED, now + ASK_AGAIN_AFTER
    if plan.run_after > now:
        return _not_due(plan), min(plan.run_after, now + ASK_AGAIN_AFTER)
    if refusal := run_refusal(dag.graph.spec, active=count_active()):
        return refusal, None
    _create(changes, dag, plan)
    _keep(changes, dag, None)
    if not dag.runs.filter(logical_date=plan.logical_date).exists():
        error = timetables.repeated_id(dag, timetables.run_id(RunType.SCHEDULED, plan))
        return Reason(Why.TIMETABLE, str(error)), now + FRESH_FOR
    return ASKING, now


def _while_asking(dag: Dag, plan: DagRunInfo | None) -> Reason:
    """The last answer stands, or each question would add two events to the journal."""
    if dag.reason_code in (Why.TIMETABLE, Why.NO_SCHEDULE, Why.ASSETS, Why.MAX_ACTIVE_RUNS):
        return Reason(Why(dag.reason_code), dag.reason)
    return _not_due(plan) if plan else ASKING


def _question(dag: Dag) -> NextRuns:
    schedule, last = dag.graph.spec.schedule, timetables.last_interval(dag)
    later = dag.runs.filter(logical_date__gt=last.start) if last else dag.runs.all()
    return NextRuns(
        run_type=RunType.SCHEDULED,
        earliest=schedule.start_date,
        latest=schedule.end_date,
        catchup=schedule.catchup,
        after=last,
        taken=frozenset(filter(None, later.values_list("logical_date", flat=True))),
    )


def _not_due(plan: DagRunInfo) -> Reason:
    return Reason(Why.NOT_DUE, f"The next run is due at {instant(plan.run_after)}.")


def _kept_plan(dag: Dag, now: datetime) -> DagRunInfo | None:
    run_after, start, end = dag.next_run_after, dag.next_interval_start, dag.next_interval_end
    if not (run_after and start and end) or dag.graph.spec.schedule.timetable == "ContinuousTimetable":
        return None
    plan = NamedRun.of(PlannedRun(run_after, (start, end), dag.next_run_id))
    # In the midst of catching up, only the plan remembers the dates that had runs already.
    is_stale = run_after < now - STALE_AFTER and dag.reason != CATCHING_UP.message
    return None if is_stale else plan


def _keep(changes: Changes, dag: Dag, plan: DagRunInfo | None) -> None:
    run_after, (start, end) = plan or (None, (None, None))
    changes.set(dag, next_run_after=run_after, next_interval_start=start, next_interval_end=end)
    changes.set(dag, next_run_id=plan.run_id if isinstance(plan, NamedRun) else "")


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
