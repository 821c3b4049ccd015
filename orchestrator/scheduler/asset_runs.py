"""Creating the run that updates of assets call for."""

from collections.abc import Callable

from django.utils.crypto import get_random_string

from orchestrator.actions.runs import create_run
from orchestrator.journal import Changes, statements
from orchestrator.models import AssetDelivery, AssetEvent, Dag
from orchestrator.models.asset import PENDING
from windvane.config import core
from windvane.rules import assets
from windvane.rules.capacity import run_refusal
from windvane.rules.reasons import Reason
from windvane.sdk.timetables.base import DataInterval
from windvane.spec import AssetCondition
from windvane.states import RunType


def follow_assets(
    changes: Changes, dag: Dag, condition: AssetCondition, count_active: Callable[[], int]
) -> Reason | None:
    """One run takes all the events that have gathered. Returns why there is no further run."""
    deliveries = dag.deliveries.filter(PENDING).select_related("event__asset", "event__source_run")
    pending = list(deliveries.defer("event__extra", "event__asset__extra", "event__source_run__conf"))
    updated = {ref for delivery in pending for ref in delivery.event.refs()}
    if refusal := assets.refusal(condition, updated) or run_refusal(dag.graph.spec, active=count_active()):
        return refusal
    events = [delivery.event for delivery in pending]
    run_after = max(event.timestamp for event in events)
    as_airflow_2 = core.dialect.get() == "2"
    run = create_run(
        changes,
        dag,
        run_id=f"{RunType.ASSET_TRIGGERED}__{run_after.isoformat()}_{get_random_string(8)}",
        run_type=RunType.ASSET_TRIGGERED,
        run_after=min(run_after, changes.now),
        logical_date=changes.now if as_airflow_2 else None,
        interval=_span(events) if as_airflow_2 else None,
    )
    # By key: an event that commits meanwhile is left for the next run.
    statements.update(AssetDelivery, ("dag_run_id",), ("pk",), ((run.pk, each.pk) for each in pending))
    return assets.refusal(condition, ())


def _span(events: list[AssetEvent]) -> DataInterval:
    """Of the runs that emitted the events, or else of the events."""
    runs = [(event.source_run, event.timestamp) for event in events]
    return DataInterval(
        min((run and run.data_interval_start) or timestamp for run, timestamp in runs),
        max((run and run.data_interval_end) or timestamp for run, timestamp in runs),
    )
