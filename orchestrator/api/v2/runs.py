import json
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions.finding import find_dag, find_run
from orchestrator.actions.marking import mark_run
from orchestrator.actions.runs import delete_run, set_note
from orchestrator.actions.triggering import trigger
from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import (
    OPTIONAL,
    Body,
    Instant,
    Integer,
    Note,
    Text,
    Unsupported,
    patch_fields,
    validated,
)
from orchestrator.api.permissions import needs
from orchestrator.api.v2.fields import (
    Always,
    DagDisplayName,
    DagVersionSerializer,
    Duration,
    StoredJson,
    TextOrNull,
)
from orchestrator.api.v2.filters import (
    DURATION,
    EVERY,
    Filter,
    any_of,
    dates,
    dates_to_come,
    durations,
    patterns,
    within,
)
from orchestrator.api.v2.listing import NO_CURSORS, Listing, same_names
from orchestrator.models import DagRun
from windvane.states import RunState, RunType

TRIGGERED_BY: dict[str, str] = {
    RunType.SCHEDULED: "timetable",
    RunType.BACKFILL: "backfill",
    RunType.ASSET_TRIGGERED: "asset",
    RunType.OPERATOR_TRIGGERED: "operator",
}


class RunSerializer(serializers.Serializer[DagRun]):
    dag_run_id = serializers.CharField(source="run_id")
    dag_id = serializers.CharField()
    logical_date = serializers.DateTimeField()
    queued_at = serializers.DateTimeField()
    start_date = serializers.DateTimeField()
    end_date = serializers.DateTimeField()
    duration = Duration()
    data_interval_start = serializers.DateTimeField()
    data_interval_end = serializers.DateTimeField()
    run_after = serializers.DateTimeField()
    last_scheduling_decision = Always(None)
    run_type = serializers.CharField()
    state = serializers.CharField()
    triggered_by = serializers.SerializerMethodField()
    triggering_user_name = TextOrNull()
    conf = StoredJson()
    note = TextOrNull()
    dag_versions = serializers.SerializerMethodField()
    bundle_version = Always(None)
    dag_display_name = DagDisplayName(source="graph")
    partition_key = Always(None)
    partition_date = Always(None)

    def get_triggered_by(self, run: DagRun) -> str | None:
        return TRIGGERED_BY.get(run.run_type)

    def get_dag_versions(self, run: DagRun) -> list[Any]:
        return [self._version.to_representation(run.version)]

    @cached_property
    def _version(self) -> DagVersionSerializer:
        return DagVersionSerializer()  # one for a whole page: making it costs more than using it


class Trigger(Body):
    dag_run_id = Text(**OPTIONAL)
    logical_date = Instant(allow_null=True)
    run_after = Instant(**OPTIONAL)
    data_interval_start = Instant(**OPTIONAL)
    data_interval_end = Instant(**OPTIONAL)
    conf = serializers.DictField(**OPTIONAL)
    note = Note()
    partition_key = Unsupported()

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        start, end = attrs.get("data_interval_start"), attrs.get("data_interval_end")
        if (start is None) != (end is None):
            raise serializers.ValidationError(
                "Give both data_interval_start and data_interval_end, or neither."
            )
        return {**attrs, "data_interval": start and (start, end)}


class RunPatch(Body):
    state = serializers.ChoiceField([RunState.QUEUED, RunState.SUCCESS, RunState.FAILED], **OPTIONAL)
    note = Note()


def runs() -> QuerySet[DagRun]:
    return DagRun.objects.select_related("version").defer("version__spec", "version__source")


def shown(dag_id: str, run_id: str) -> Response:
    run = runs().filter(dag_id=dag_id, run_id=run_id).first() or find_run(dag_id, run_id)
    return Response(RunSerializer(run).data)


def conf_containing(text: str) -> Q:
    escaped = "".join(letter if letter.isascii() else json.dumps(letter)[1:-1] for letter in text)
    return Q(conf__icontains=escaped)  # a conf is stored as ASCII


class RunList(Listing):
    collection = "dag_runs"
    serializer_class = RunSerializer
    envelope = NO_CURSORS
    filters = {
        **dates("run_after"),
        **dates("logical_date"),
        **dates_to_come("start_date"),
        **dates_to_come("end_date"),
        **durations(),
        **patterns("run_id"),
        **patterns("dag_id"),
        **patterns("triggering_user_name"),
        "state": any_of("state", serializers.ChoiceField(list(RunState))),
        "run_type": any_of("run_type"),
        "dag_version": any_of("version__number", Integer()),
        "conf_contains": Filter(Text(max_length=1000), conf_containing),
    }
    lacking = ("cursor", "updated_at_", "partition_", "bundle_", "consuming_asset_")
    orderings = {
        **same_names("id", "state", "dag_id", "run_id", "logical_date", "run_after"),
        **same_names("start_date", "end_date", "duration", "conf"),
        "dag_run_id": "run_id",
    }

    @needs("view_dagrun")
    def get(self, request: Request, dag_id: str) -> Response:
        if dag_id != EVERY:
            find_dag(dag_id)
        return self.page(runs().filter(within(dag_id=dag_id)).alias(duration=DURATION))

    @needs("add_dagrun")
    def post(self, request: Request, dag_id: str) -> Response:
        body = validated(Trigger, request.data)
        run = trigger(
            dag_id,
            actor=self.actor,
            run_id=body.get("dag_run_id") or None,
            logical_date=body["logical_date"],
            run_after=body.get("run_after"),
            data_interval=body["data_interval"],
            conf=body.get("conf"),
            note=body.get("note") or "",
        )
        return Response(RunSerializer(run).data)


class RunView(Endpoint):
    @needs("view_dagrun")
    def get(self, request: Request, dag_id: str, run_id: str) -> Response:
        return shown(dag_id, run_id)

    @needs("change_dagrun")
    def patch(self, request: Request, dag_id: str, run_id: str) -> Response:
        changes = patch_fields(RunPatch, request)
        run = find_run(dag_id, run_id)
        if changes.get("state"):
            mark_run(run, RunState(changes["state"]), actor=self.actor)
        if "note" in changes:
            set_note(run, changes["note"] or "", actor=self.actor)
        return shown(dag_id, run_id)

    @needs("delete_dagrun")
    def delete(self, request: Request, dag_id: str, run_id: str) -> Response:
        delete_run(find_run(dag_id, run_id), actor=self.actor)
        return Response(status=204)
