from typing import Any

from django.db.models import Case, Q, QuerySet, TextField, When
from django.db.models.functions import Cast
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions.finding import find_dag, find_run, find_task_instance
from orchestrator.actions.marking import mark_tasks
from orchestrator.actions.runs import set_note
from orchestrator.actions.selecting import TaskName, select
from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import OPTIONAL, Body, Integer, Note, parameter, patch_fields, validated
from orchestrator.api.permissions import needs
from orchestrator.api.v2.filters import (
    DURATION,
    EVERY,
    Filter,
    any_of,
    dates,
    dates_to_come,
    durations,
    equal,
    patterns,
    within,
)
from orchestrator.api.v2.listing import NO_CURSORS, Listing, same_names
from orchestrator.api.v2.task_instance_shapes import TaskInstanceSerializer, collection, presentable
from orchestrator.models import DagRun, TaskInstance
from windvane.errors import ConflictError, NotFoundError
from windvane.states import TaskState

NO_STATE = "no_status"
STATES = [*TaskState, NO_STATE, "awaiting_input"]  # all that Airflow takes
RUN_DATES = ("logical_date", "run_after", "data_interval_start", "data_interval_end")


class Reach(Body):
    """How far from the named tasks a clear or a mark goes."""

    include_upstream = serializers.BooleanField(default=False)
    include_downstream = serializers.BooleanField(default=False)
    include_future = serializers.BooleanField(default=False)
    include_past = serializers.BooleanField(default=False)


class Mark(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(str(data).lower())


class TaskInstancePatch(Reach):
    new_state = Mark([TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED], **OPTIONAL)
    note = Note()


def reach_of(body: dict[str, Any]) -> dict[str, bool]:
    return {name: body[f"include_{name}"] for name in ("upstream", "downstream", "past", "future")}


def in_states(states: list[str]) -> Q:
    return Q(state__in=[TaskState.NONE if state == NO_STATE else state for state in states])


def named_task_instance(
    request: Request, dag_id: str, run_id: str, task_id: str, map_index: int | None = None
) -> TaskInstance:
    """Airflow takes the map index in the path or in the query string."""
    if map_index is None:
        map_index = parameter(request.query_params, "map_index", Integer(), -1)
    return find_task_instance(dag_id, run_id, task_id, map_index)


def named_task(
    request: Request, dag_id: str, run_id: str, task_id: str, map_index: int | None = None
) -> tuple[DagRun, TaskName]:
    """Without a map index, a mapped task stands for all its instances."""
    run = find_run(dag_id, run_id)
    is_whole = map_index is None and "map_index" not in request.query_params
    if is_whole and run.task_instances.filter(task_id=task_id).exists():
        return run, task_id
    return run, (task_id, named_task_instance(request, dag_id, run_id, task_id, map_index).map_index)


def reached(request: Request, run: DagRun, name: TaskName) -> QuerySet[TaskInstance]:
    is_mark = patch_fields(TaskInstancePatch, request).get("new_state")
    return select(run, [name], **(reach_of(validated(TaskInstancePatch, request.data)) if is_mark else {}))


def listable(rows: QuerySet[TaskInstance]) -> QuerySet[TaskInstance]:
    label = Case(
        When(~Q(map_label=""), "map_label"), When(map_index__gte=0, then=Cast("map_index", TextField()))
    )
    return presentable(rows).alias(duration=DURATION, rendered_map_index=label)


def task_instances_within(dag_id: str, run_id: str) -> QuerySet[TaskInstance]:
    if EVERY not in (dag_id, run_id):
        return TaskInstance.objects.filter(dag_run=find_run(dag_id, run_id))
    if dag_id != EVERY:
        find_dag(dag_id)
    return TaskInstance.objects.filter(within(dag_run__dag_id=dag_id, dag_run__run_id=run_id))


class TaskInstanceList(Listing):
    collection = "task_instances"
    serializer_class = TaskInstanceSerializer
    envelope = NO_CURSORS
    filters = {
        **dates("run_after", "dag_run__run_after"),
        **dates("logical_date", "dag_run__logical_date"),
        **dates_to_come("start_date"),
        **dates_to_come("end_date"),
        **durations(),
        **patterns("dag_id"),
        **patterns("run_id", "dag_run__run_id"),
        **patterns("task_display_name", "task_id"),
        **patterns("pool_name", "pool"),
        **patterns("queue_name", "queue"),
        **patterns("operator_name", "operator"),
        **patterns("rendered_map_index"),
        "task_id": equal("task_id"),
        "state": Filter(serializers.ListField(child=serializers.ChoiceField(STATES)), in_states),
        "pool": any_of("pool"),
        "queue": any_of("queue"),
        "operator": any_of("operator"),
        "try_number": any_of("try_number", Integer()),
        "map_index": any_of("map_index", Integer()),
        "version_number": any_of("dag_run__version__number", Integer()),
    }
    lacking = ("cursor", "updated_at_", "task_group_id", "executor")
    orderings = {
        **same_names(
            "id", "state", "duration", "start_date", "end_date", "map_index", "try_number", "operator"
        ),
        **{name: f"dag_run__{name}" for name in RUN_DATES},
        "rendered_map_index": "map_index",
    }

    @needs("view_taskinstance")
    def get(self, request: Request, dag_id: str, run_id: str) -> Response:
        if run_id != EVERY:  # across runs, this order would sort the whole history
            self.default_order = ("map_index",)
        return self.page(listable(task_instances_within(dag_id, run_id)))


class MappedList(TaskInstanceList):
    @needs("view_taskinstance")
    def get(self, request: Request, dag_id: str, run_id: str, task_id: str) -> Response:  # type: ignore[override]
        run = find_run(dag_id, run_id)
        instances = run.task_instances.filter(task_id=task_id, map_index__gte=0)
        if task_id not in run.graph.mapped and not instances.exists():
            raise NotFoundError(f"{find_task_instance(dag_id, run_id, task_id)} is not mapped.")
        self.default_order = ("map_index",)
        return self.page(listable(instances))


class TaskInstanceView(Endpoint):
    @needs("view_taskinstance")
    def get(self, request: Request, **path: Any) -> Response:
        ti = named_task_instance(request, **path)
        return Response(TaskInstanceSerializer(presentable(TaskInstance.objects.all()).get(pk=ti.pk)).data)

    @needs("change_taskinstance")
    def patch(self, request: Request, **path: Any) -> Response:
        changes = patch_fields(TaskInstancePatch, request)
        run, name = named_task(request, **path)
        touched = reached(request, run, name)
        state = changes.get("new_state")
        if state and not mark_tasks(touched, TaskState(state), actor=self.actor) and "note" not in changes:
            raise ConflictError(f"Task {path['task_id']!r} of {run} is {state} already.")
        for ti in select(run, [name]) if "note" in changes else ():
            set_note(ti, changes["note"] or "", actor=self.actor)
        return Response(collection(list(presentable(touched))))


class MarkDryRunView(Endpoint):
    @needs("change_taskinstance")
    def patch(self, request: Request, **path: Any) -> Response:
        state = patch_fields(TaskInstancePatch, request).get("new_state")
        touched = reached(request, *named_task(request, **path))
        return Response(collection(list(presentable(touched.exclude(state=state))) if state else []))
