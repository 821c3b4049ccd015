from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions import backfills
from orchestrator.actions.finding import find_dag
from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import OPTIONAL, Body, Integer, Text, validated
from orchestrator.api.permissions import needs
from orchestrator.api.v2.fields import DagDisplayName, StoredJson
from orchestrator.api.v2.filters import equal
from orchestrator.api.v2.listing import Listing, same_names
from orchestrator.models import Backfill, Dag
from windvane.errors import InvalidError


class BackfillSerializer(serializers.Serializer[Backfill]):
    id = serializers.IntegerField()
    dag_id = serializers.CharField()
    from_date = serializers.DateTimeField()
    to_date = serializers.DateTimeField()
    dag_run_conf = StoredJson(source="conf")
    is_paused = serializers.BooleanField()
    reprocess_behavior = serializers.CharField(source="reprocess")
    max_active_runs = serializers.IntegerField()
    created_at = serializers.DateTimeField()
    completed_at = serializers.DateTimeField()
    updated_at = serializers.DateTimeField()
    dag_display_name = DagDisplayName(source="dag.graph")


class BackfillBody(Body):
    """Its sources are the fields of a `backfills.Request`, which has the defaults."""

    dag_id = Text()
    from_date = serializers.DateTimeField()
    to_date = serializers.DateTimeField()
    run_backwards = serializers.BooleanField(required=False)
    dag_run_conf = serializers.DictField(source="conf", **OPTIONAL)
    reprocess_behavior = serializers.ChoiceField(
        Backfill.Reprocess.values, source="reprocess", required=False
    )
    max_active_runs = Integer(min_value=1, required=False)
    run_on_latest_version = serializers.BooleanField(**OPTIONAL)


def wanted(body: Any) -> tuple[Dag, backfills.Request]:
    fields = validated(BackfillBody, body)
    dag, on_latest = find_dag(fields.pop("dag_id")), fields.pop("run_on_latest_version", None)
    request = backfills.Request(**fields)
    if on_latest is False and request.reprocess != Backfill.Reprocess.NONE:
        raise InvalidError("A backfill redoes runs on the DAG's latest version. Omit run_on_latest_version.")
    return dag, request


class BackfillList(Listing):
    collection = "backfills"
    serializer_class = BackfillSerializer
    filters = {"dag_id": equal("dag_id")}
    orderings = same_names("id")

    @needs("view_backfill")
    def get(self, request: Request) -> Response:
        return self.page(Backfill.objects.select_related("dag"))

    @needs("add_backfill")
    def post(self, request: Request) -> Response:
        return Response(BackfillSerializer(backfills.start(*wanted(request.data), actor=self.actor)).data)


class DryRunView(Endpoint):
    @needs("add_backfill")
    def post(self, request: Request) -> Response:
        dates = [
            {"logical_date": step.plan.logical_date, "partition_key": None, "partition_date": None}
            for step in backfills.preview(*wanted(request.data))
            if step.action != "leave"
        ]
        return Response({"backfills": dates, "total_entries": len(dates)})


class BackfillView(Endpoint):
    @needs("view_backfill")
    def get(self, request: Request, backfill_id: int) -> Response:
        return Response(BackfillSerializer(backfills.find(backfill_id)).data)


class PauseView(Endpoint):
    @needs("change_backfill")
    def put(self, request: Request, backfill_id: int, paused: bool) -> Response:
        return Response(BackfillSerializer(backfills.set_paused(backfill_id, paused, actor=self.actor)).data)


class CancelView(Endpoint):
    @needs("change_backfill")
    def put(self, request: Request, backfill_id: int) -> Response:
        return Response(BackfillSerializer(backfills.cancel(backfill_id, actor=self.actor)).data)
