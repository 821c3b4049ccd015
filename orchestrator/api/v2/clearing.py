"""Clearing runs and task instances. Both are dry runs unless the body says otherwise."""

from __future__ import annotations

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions.clearing import clear, clear_run
from orchestrator.actions.finding import find_dag, find_run
from orchestrator.actions.runs import set_note
from orchestrator.actions.selecting import select
from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import OPTIONAL, Body, Integer, Note, Text, validated
from orchestrator.api.permissions import needs
from orchestrator.api.v2 import runs
from orchestrator.api.v2.task_instance_shapes import collection, presentable
from orchestrator.api.v2.task_instances import Reach, reach_of
from orchestrator.models import DagRun, TaskInstance
from windvane.errors import ConflictError, InvalidError
from windvane.states import TaskState


class TaskReference(serializers.Field[Any, Any, Any, Any]):
    """A task id, or a pair of one and a map index."""

    def to_internal_value(self, data: Any) -> str | tuple[str, int]:
        if isinstance(data, list) and len(data) == 2:
            return Text().run_validation(data[0]), Integer().run_validation(data[1])
        return str(Text().run_validation(data))


class RunClearing(Body):
    dry_run = serializers.BooleanField(default=True)
    only_failed = serializers.BooleanField(default=False)
    only_new = serializers.BooleanField(default=False)
    run_on_latest_version = serializers.BooleanField(**OPTIONAL)
    note = Note()


class TaskClearing(Reach):
    dry_run = serializers.BooleanField(default=True)
    dag_run_id = Text(**OPTIONAL)
    start_date = serializers.DateTimeField(**OPTIONAL)
    end_date = serializers.DateTimeField(**OPTIONAL)
    task_ids = serializers.ListField(child=TaskReference(), min_length=1, max_length=10_000, **OPTIONAL)
    only_failed = serializers.BooleanField(default=True)
    only_running = serializers.BooleanField(default=False)
    reset_dag_runs = serializers.BooleanField(default=True)
    run_on_latest_version = serializers.BooleanField(**OPTIONAL)
    prevent_running_task = serializers.BooleanField(default=False)
    note = Note()

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        start, end = attrs.get("start_date"), attrs.get("end_date")
        if attrs["only_failed"] and attrs["only_running"]:
            raise serializers.ValidationError(
                "only_running needs only_failed to be false; it is true by default."
            )
        if start and end and start > end:
            raise serializers.ValidationError("start_date is after end_date.")
        if attrs.get("dag_run_id") and (start or end):
            raise serializers.ValidationError("Give dag_run_id, or start_date and end_date, but not both.")
        return attrs


class ClearRunView(Endpoint):
    @needs("change_dagrun")
    def post(self, request: Request, dag_id: str, run_id: str) -> Response:
        body = validated(RunClearing, request.data)
        run = find_run(dag_id, run_id)
        if body["only_new"]:
            raise InvalidError("Windvane does not support only_new. Leave it out.")
        if body["dry_run"]:
            found = collection(list(presentable(select(run, only_failed=body["only_failed"]))))
            return Response({key: found[key] for key in ("task_instances", "total_entries")})
        clear_run(run, actor=self.actor, only_failed=body["only_failed"], latest_version=_latest(body))
        if body.get("note") is not None:
            set_note(run, body["note"], actor=self.actor)
        return runs.shown(dag_id, run_id)


class ClearTasksView(Endpoint):
    @needs("change_taskinstance")
    def post(self, request: Request, dag_id: str) -> Response:
        body = validated(TaskClearing, request.data)
        selections = _selections(dag_id, body)
        found = [list(presentable(selection)) for selection in selections]
        if not body["dry_run"]:
            _check_clearable([ti for rows in found for ti in rows], body)
            with transaction.atomic():
                found = [self._clear(rows, body) for rows in found if rows]
        return Response(collection([ti for rows in found for ti in rows]))

    def _clear(self, found: list[TaskInstance], body: dict[str, Any]) -> list[TaskInstance]:
        rows = TaskInstance.objects.filter(pk__in=[ti.pk for ti in found]).order_by("pk")
        clear(rows, actor=self.actor, latest_version=_latest(body))
        if body.get("note") is not None:
            for ti in found:
                set_note(ti, body["note"], actor=self.actor)
        return list(presentable(rows))


def _selections(dag_id: str, body: dict[str, Any]) -> list[QuerySet[TaskInstance]]:
    options = {**reach_of(body), "only_failed": body["only_failed"], "only_running": body["only_running"]}
    options["across_dags"] = True
    if body.get("dag_run_id"):
        return [select(find_run(dag_id, body["dag_run_id"]), body.get("task_ids"), **options)]
    dated = DagRun.objects.filter(dag=find_dag(dag_id)).defer("conf").order_by("run_after")
    if body.get("start_date") and not options["past"]:
        dated = dated.filter(logical_date__gte=body["start_date"])
    if body.get("end_date") and not options["future"]:
        dated = dated.filter(logical_date__lte=body["end_date"])
    options |= {"past": False, "future": False}
    return [select(run, body.get("task_ids"), **options) for run in dated]


def _check_clearable(found: list[TaskInstance], body: dict[str, Any]) -> None:
    for ti in found:
        if body["prevent_running_task"] and ti.state == TaskState.RUNNING:
            raise ConflictError(f"{ti} is running, and prevent_running_task is set. Wait for it to end.")
        if not body["reset_dag_runs"] and ti.dag_run.end_date:
            raise InvalidError(
                f"Run {ti.dag_run.run_id!r} has ended, so its cleared tasks would never start. "
                "Set reset_dag_runs to true."
            )


def _latest(body: dict[str, Any]) -> bool:
    return body.get("run_on_latest_version") is not False
