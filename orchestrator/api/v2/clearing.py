"""Clearing task instances. It is a dry run unless the body says otherwise."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions.clearing import clear
from orchestrator.actions.runs import set_note
from orchestrator.actions.selecting import select
from orchestrator.api import reach
from orchestrator.api.contract import described
from orchestrator.api.inputs import MOST_VALUES, OPTIONAL, AnyField, Integer, Note, Text
from orchestrator.api.permissions import needs
from orchestrator.api.v2.marking import Reach, reach_of
from orchestrator.api.v2.task_instance_shapes import presentable
from orchestrator.api.v2.task_instances import TaskInstances
from orchestrator.models import TaskInstance
from windvane.errors import ConflictError, InvalidError
from windvane.states import TaskState


class TaskReference(AnyField):
    """A task id, or a pair of one and a map index."""

    alternatives = (Text(), serializers.ListField(min_length=2, max_length=2))

    def to_internal_value(self, data: Any) -> str | tuple[str, int]:
        if isinstance(data, list) and len(data) == 2:
            return Text().run_validation(data[0]), Integer().run_validation(data[1])
        return str(Text().run_validation(data))


class TaskClearing(Reach):
    dry_run = serializers.BooleanField(default=True)
    dag_run_id = Text(**OPTIONAL)
    start_date = serializers.DateTimeField(**OPTIONAL)
    end_date = serializers.DateTimeField(**OPTIONAL)
    task_ids = serializers.ListField(child=TaskReference(), min_length=1, max_length=MOST_VALUES, **OPTIONAL)
    only_failed = serializers.BooleanField(required=False, help_text="By default, unless `only_running`.")
    only_running = serializers.BooleanField(default=False)
    reset_dag_runs = serializers.BooleanField(default=True)
    run_on_latest_version = serializers.BooleanField(**OPTIONAL)
    prevent_running_task = serializers.BooleanField(default=False)
    note = Note()

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        start, end = attrs.get("start_date"), attrs.get("end_date")
        if attrs.setdefault("only_failed", not attrs["only_running"]) and attrs["only_running"]:
            raise serializers.ValidationError("No task is both. Choose only_failed or only_running.")
        if start and end and start > end:
            raise serializers.ValidationError("start_date is after end_date.")
        if attrs.get("dag_run_id") and (start or end):
            raise serializers.ValidationError("Give dag_run_id, or start_date and end_date, but not both.")
        return attrs


class ClearTasksView(TaskInstances):
    body_class = TaskClearing

    @needs("change_taskinstance")
    @described(many=True)
    def post(self, request: Request, dag_id: str) -> Response:
        """Clear task instances"""
        # Through a marker, a selection leads into other DAGs.
        selections = (reach.within_reach(request, selection) for selection in self._selections(dag_id))
        found = [list(presentable(selection)) for selection in selections]
        if not self.body["dry_run"]:
            _check_clearable([ti for rows in found for ti in rows], self.body)
            with transaction.atomic():
                found = [self._clear(rows) for rows in found if rows]
        return self.listed(ti for rows in found for ti in rows)

    def _clear(self, found: list[TaskInstance]) -> list[TaskInstance]:
        rows = reach.task_instances(self.request).filter(pk__in=[ti.pk for ti in found]).order_by("pk")
        clear(rows, actor=self.actor, latest_version=wants_latest_version(self.body))
        for ti in found if self.body.get("note") is not None else ():
            set_note(ti, self.body["note"], actor=self.actor)
        return list(presentable(rows))

    def _selections(self, dag_id: str) -> list[QuerySet[TaskInstance]]:
        body, task_ids = self.body, self.body.get("task_ids")
        options = {name: body[name] for name in ("only_failed", "only_running")}
        options |= {**reach_of(body), "across_dags": True}
        if body.get("dag_run_id"):
            return [select(reach.find_run(self.request, dag_id, body["dag_run_id"]), task_ids, **options)]
        dated = reach.find_dag(self.request, dag_id).runs.defer("conf").order_by("run_after")
        if body.get("start_date") and not options["past"]:
            dated = dated.filter(logical_date__gte=body["start_date"])
        if body.get("end_date") and not options["future"]:
            dated = dated.filter(logical_date__lte=body["end_date"])
        options |= {"past": False, "future": False}
        return [select(run, task_ids, **options) for run in dated]


def _check_clearable(found: list[TaskInstance], body: dict[str, Any]) -> None:
    for ti in found:
        if body.get("prevent_running_task") and ti.state == TaskState.RUNNING:
            raise ConflictError(f"{ti} is running, and prevent_running_task is set. Wait for it to end.")
        if not body["reset_dag_runs"] and ti.dag_run.end_date:
            raise InvalidError(
                f"Run {ti.dag_run.run_id!r} has ended, so its cleared tasks would never start. "
                "Set reset_dag_runs to true."
            )


def wants_latest_version(body: dict[str, Any]) -> bool:
    return body.get("run_on_latest_version") is not False
