"""Questions to a DAG's timetable that an action asks."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from orchestrator.models import Dag
from windvane.config import core
from windvane.sdk.timetables.base import DagRunInfo
from windvane.sdk.timetables.planning import next_run
from windvane.states import RunType


def runs_between(dag: Dag, earliest: datetime, latest: datetime, now: datetime) -> Iterator[DagRunInfo]:
    """Those whose logical dates lie in the period, whatever the DAG's own dates are."""
    schedule = replace(dag.graph.spec.schedule, start_date=earliest, end_date=latest, catchup=True)
    last = None
    while plan := next_run(schedule, last, now):
        yield plan
        last = plan.data_interval


def run_id(run_type: RunType, plan: DagRunInfo) -> str:
    return f"{run_type}__{(plan.logical_date if core.dialect.get() == '2' else plan.run_after).isoformat()}"
