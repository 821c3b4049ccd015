from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Coalesce, Concat, NullIf
from django.db.models.lookups import Contains
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions.dags import delete_dag, set_paused
from orchestrator.actions.finding import find_dag
from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import Body, Text, parameter, patch_fields
from orchestrator.api.permissions import needs
from orchestrator.api.v2.dag_shapes import DagDetailsSerializer, DagSerializer
from orchestrator.api.v2.filters import Filter, equal, patterns
from orchestrator.api.v2.listing import Listing
from orchestrator.models import Dag, DagFile, DagRun, DagTag
from windvane.errors import InvalidError
from windvane.states import RunState


class DagPatch(Body):
    is_paused = serializers.BooleanField()


def dags() -> QuerySet[Dag]:
    file = DagFile.objects.filter(path=OuterRef("file"))
    return Dag.objects.annotate(
        parsed_at=Subquery(file.values("parsed_at")), parse_seconds=Subquery(file.values("parse_seconds"))
    )


def shown(dag_id: str, shape: type[DagSerializer] = DagSerializer) -> Response:
    return Response(shape(dags().filter(pk=dag_id).first() or find_dag(dag_id)).data)


def owned_by(owners: list[str]) -> Q:
    listed = Concat(Value(", "), "owners", Value(", "), output_field=TextField())
    return Q(*(Contains(listed, f", {owner}, ") for owner in owners), _connector=Q.OR)


class DagList(Listing):
    collection = "dags"
    serializer_class = DagSerializer
    filters = {
        **patterns("dag_id"),
        **patterns("dag_display_name", "name"),
        "owners": Filter(serializers.ListField(child=Text(), max_length=100), owned_by),
        "paused": equal("is_paused", serializers.BooleanField()),
        "has_import_errors": equal("has_import_errors", serializers.BooleanField()),
        "last_dag_run_state": equal("last_run_state", serializers.ChoiceField(list(RunState))),
    }
    lacking = ("bundle_", "has_asset_", "asset_", "dag_run_", "is_favorite", "timetable_type")
    orderings = {
        "dag_id": "dag_id",
        "dag_display_name": "name",
        "next_dagrun": "next_interval_start",
        "last_run_state": "last_run_state",
        "last_run_start_date": "last_run_start_date",
    }
    default_order = ("dag_id",)

    @needs("view_dag")
    def get(self, request: Request) -> Response:
        return self.page(self._candidates())

    @needs("change_dag")
    def patch(self, request: Request) -> Response:
        """Pauses or unpauses one page of the list."""
        paused = patch_fields(DagPatch, request)["is_paused"]
        if not any(self.query.get(name) for name in patterns("dag_id")):
            raise InvalidError("Say which DAGs to change with dag_id_pattern. The pattern ~ matches all.")
        matching = self.filtered(self._candidates())
        total, chosen = matching.count(), list(self.paged(matching))
        for dag in chosen:
            dag.is_paused = set_paused(dag.dag_id, paused, actor=self.actor).is_paused
        return Response(
            {"dags": list(map(DagSerializer().to_representation, chosen)), "total_entries": total}
        )

    def _candidates(self) -> QuerySet[Dag]:
        last_run = DagRun.objects.filter(dag=OuterRef("pk")).order_by("-run_after")[:1]
        rows = dags().alias(
            name=Coalesce(NullIf("display_name", Value("")), "dag_id", output_field=TextField()),
            last_run_state=Subquery(last_run.values("state")),
            last_run_start_date=Subquery(last_run.values("start_date")),
        )
        if parameter(self.query, "exclude_stale", serializers.BooleanField(), True):
            rows = rows.filter(is_stale=False)
        return rows.filter(*self._tagged())

    def _tagged(self) -> list[Any]:
        query = self.query
        tags = parameter(query, "tags", serializers.ListField(child=Text(), max_length=100), [])
        mode = parameter(query, "tags_match_mode", serializers.ChoiceField(["any", "all"]), "any")
        groups = [tags] if tags and mode == "any" else [[tag] for tag in tags]
        return [Exists(DagTag.objects.filter(dag=OuterRef("pk"), name__in=names)) for names in groups]


class DagView(Endpoint):
    @needs("view_dag")
    def get(self, request: Request, dag_id: str) -> Response:
        return shown(dag_id)

    @needs("change_dag")
    def patch(self, request: Request, dag_id: str) -> Response:
        set_paused(dag_id, patch_fields(DagPatch, request)["is_paused"], actor=self.actor)
        return shown(dag_id)

    @needs("delete_dag")
    def delete(self, request: Request, dag_id: str) -> Response:
        delete_dag(dag_id, actor=self.actor)
        return Response(status=204)


class DagDetailsView(Endpoint):
    @needs("view_dag")
    def get(self, request: Request, dag_id: str) -> Response:
        return shown(dag_id, DagDetailsSerializer)
