"""Creating the run that updates of assets call for."""

from collections.abc import Callable

from django.db.models import Max, Min
from django.db.models.functions import Coalesce
from django.utils.crypto import get_random_string

from orchestrator.actions.runs import create_run
from orchestrator.journal import Changes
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
    pending = list(dag.deliveries.filter(PENDING).select_related("event__asset").defer("event__extra"))
    updated = {ref for delivery in pending for ref in delivery.event.refs()}
    if refusal := assets.refusal(condition, updated) or run_refusal(dag.graph.spec, active=count_active()):
        return refusal
    # By key: an event that commits meanwhile is left for the next run.
    taken = [delivery.pk for delivery in pending]
    run_after = max(delivery.event.timestamp for delivery in pending)
    as_airflow_2 = core.dialect.get() == "2"
    run = create_run(
        changes,
        dag,
        run_id=f"{RunType.ASSET_TRIGGERED}__{run_after.isoformat()}_{get_random_string(8)}",
        run_type=RunType.ASSET_TRIGGERED,
        run_after=min(run_after, changes.now),
        logical_date=changes.now if as_airflow_2 else None,
        interval=_span(taken) if as_airflow_2 else None,
    )
    AssetDelivery.objects.filter(pk__in=taken).update(dag_run=run)
    return assets.refusal(condition, ())


def _span(deliveries: list[int]) -> DataInterval:
    """Of the runs that emitted the events, or else of the events."""
    span = AssetEvent.objects.filter(deliveries__in=deliveries).aggregate(
        start=Min(Coalesce("source_run__data_interval_start", "timestamp")),
        end=Max(Coalesce("source_run__data_interval_end", "timestamp")),
    )
    return DataInterval(**span)
