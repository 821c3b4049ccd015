"""Updates of assets: all of them, those that a run took, and those that still wait for a run."""

from typing import Any

from django.db.models import F, Min, OuterRef, Prefetch, QuerySet, Subquery
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions.assets import emit_by_hand
from orchestrator.actions.finding import find_run
from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import OPTIONAL, Body, Bound, Integer, Unsupported, parameter, validated
from orchestrator.api.permissions import needs
from orchestrator.api.v2.assets import find_asset
from orchestrator.api.v2.fields import Always, MaskedJson, TextOrNull
from orchestrator.api.v2.filters import dates, equal, patterns
from orchestrator.api.v2.listing import Listing, same_names
from orchestrator.models import AssetDelivery, AssetEvent
from orchestrator.models.asset import PENDING
from windvane.errors import NotFoundError


class CreatedRunSerializer(serializers.Serializer[AssetDelivery]):
    run_id = serializers.CharField(source="dag_run.run_id")
    dag_id = serializers.CharField()
    logical_date = serializers.DateTimeField(source="dag_run.logical_date")
    start_date = serializers.SerializerMethodField()
    end_date = serializers.DateTimeField(source="dag_run.end_date")
    state = serializers.CharField(source="dag_run.state")
    data_interval_start = serializers.DateTimeField(source="dag_run.data_interval_start")
    data_interval_end = serializers.DateTimeField(source="dag_run.data_interval_end")
    partition_key = Always(None)
    triggering = serializers.SerializerMethodField()

    def get_start_date(self, delivery: Any) -> Any:
        return delivery.dag_run.start_date or delivery.dag_run.queued_at  # Airflow's clients refuse null

    def get_triggering(self, delivery: Any) -> bool:
        return bool(delivery.event_id == delivery.last_event_id)


class EventSerializer(serializers.Serializer[AssetEvent]):
    """For rows of `events()`."""

    id = serializers.IntegerField()
    asset_id = serializers.IntegerField()
    uri = serializers.CharField(source="asset.uri")
    name = serializers.CharField(source="asset.name")
    group = serializers.CharField(source="asset.group")
    extra = MaskedJson()
    source_task_id = TextOrNull()
    source_dag_id = serializers.CharField(source="source_run.dag_id", allow_null=True)
    source_run_id = serializers.CharField(source="source_run.run_id", allow_null=True)
    source_map_index = serializers.IntegerField()
    created_dagruns = CreatedRunSerializer(source="deliveries", many=True)
    timestamp = serializers.DateTimeField()
    partition_key = Always(None)


class EventBody(Body):
    asset_id = Integer()
    extra = serializers.DictField(**OPTIONAL)
    partition_key = Unsupported()
    access_control = Unsupported()


def events() -> QuerySet[AssetEvent]:
    of_same_run = AssetDelivery.objects.filter(dag_run=OuterRef("dag_run"))
    taken = (
        AssetDelivery.objects.exclude(PENDING)
        .annotate(last_event_id=Subquery(of_same_run.order_by("-event_id").values("event_id")[:1]))
        .select_related("dag_run")
        .defer("dag_run__conf")
        .order_by("dag_id")
    )
    return (
        AssetEvent.objects.select_related("asset", "source_run")
        .defer("asset__extra", "source_run__conf")
        .prefetch_related(Prefetch("deliveries", taken))
    )


def queued(request: Request, dag_id: str | None = None, asset_id: int | None = None) -> list[dict[str, Any]]:
    """One entry for each asset and DAG, however many of its events have gathered."""
    named = {"dag_id": dag_id, "event__asset": asset_id}
    pending = AssetDelivery.objects.filter(
        PENDING, **{column: value for column, value in named.items() if value is not None}
    )
    if before := parameter(request.query_params, "before", Bound()):
        pending = pending.filter(event__timestamp__lt=before)
    pairs = pending.values("dag_id", asset_id=F("event__asset"), dag_display_name=F("dag__display_name"))
    return [
        {**pair, "dag_display_name": pair["dag_display_name"] or pair["dag_id"]}
        for pair in pairs.annotate(created_at=Min("event__timestamp")).order_by("dag_id", "asset_id")
    ]


class EventList(Listing):
    collection = "asset_events"
    serializer_class = EventSerializer
    filters = {
        "asset_id": equal("asset_id", Integer()),
        "source_dag_id": equal("source_run__dag_id"),
        "source_run_id": equal("source_run__run_id"),
        "source_task_id": equal("source_task_id"),
        "source_map_index": equal("source_map_index", Integer()),
        **patterns("name", "asset__name"),
        **dates("timestamp"),
    }
    orderings = {
        **same_names("timestamp", "source_task_id", "source_map_index"),
        "source_dag_id": "source_run__dag_id",
        "source_run_id": "source_run__run_id",
    }
    default_order = ("timestamp",)

    @needs("view_assetevent")
    def get(self, request: Request) -> Response:
        return self.page(events())

    @needs("add_assetevent")
    def post(self, request: Request) -> Response:
        body = validated(EventBody, request.data)
        extra = {**(body.get("extra") or {}), "from_rest_api": True}
        event = emit_by_hand(find_asset(body["asset_id"]), extra, actor=self.actor)
        return Response(EventSerializer(events().get(pk=event.pk)).data)


class UpstreamEventList(Endpoint):
    @needs("view_assetevent")
    def get(self, request: Request, dag_id: str, run_id: str) -> Response:
        taken = events().filter(deliveries__dag_run=find_run(dag_id, run_id)).order_by("timestamp", "pk")
        items = list(map(EventSerializer().to_representation, taken))
        return Response({"asset_events": items, "total_entries": len(items)})


class QueuedEventList(Endpoint):
    @needs("view_assetevent")
    def get(self, request: Request, **path: Any) -> Response:
        items = queued(request, **path)
        return Response({"queued_events": items, "total_entries": len(items)})


class QueuedEventView(Endpoint):
    @needs("view_assetevent")
    def get(self, request: Request, dag_id: str, asset_id: int) -> Response:
        if items := queued(request, dag_id, asset_id):
            return Response(items[0])
        raise NotFoundError(f"No event of asset {asset_id} is waiting for a run of DAG {dag_id!r}.")
