from datetime import timedelta
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions.finding import find_dag
from orchestrator.api.endpoint import Endpoint
from orchestrator.api.permissions import needs
from orchestrator.api.v2.fields import Always, params_of
from windvane.errors import InvalidError, NotFoundError
from windvane.spec import TaskSpec

ORDERINGS = (
    "task_id",
    "task_display_name",
    "owner",
    "start_date",
    "end_date",
    "trigger_rule",
    "retries",
    "queue",
    "pool",
    "pool_slots",
    "priority_weight",
    "operator_name",
)


class TimeDelta(serializers.DictField):
    def to_representation(self, value: Any) -> dict[str, Any]:
        span = timedelta(seconds=value)
        return {
            "__type": "TimeDelta",
            "days": span.days,
            "seconds": span.seconds,
            "microseconds": span.microseconds,
        }


class TaskSerializer(serializers.Serializer[TaskSpec]):
    """Its context holds the DAG's `spec`."""

    task_id = serializers.CharField()
    task_display_name = serializers.SerializerMethodField()
    owner = serializers.CharField()
    start_date = serializers.SerializerMethodField()
    end_date = serializers.SerializerMethodField()
    trigger_rule = serializers.CharField()
    depends_on_past = serializers.BooleanField()
    wait_for_downstream = serializers.BooleanField()
    retries = serializers.FloatField()
    queue = serializers.CharField()
    pool = serializers.CharField()
    pool_slots = serializers.FloatField()
    execution_timeout = TimeDelta()
    retry_delay = TimeDelta()
    retry_exponential_backoff = serializers.FloatField(source="retry_backoff")
    priority_weight = serializers.FloatField()
    weight_rule = serializers.CharField()
    ui_color = Always(None)
    ui_fgcolor = Always(None)
    template_fields = serializers.ListField(child=serializers.CharField())
    downstream_task_ids = serializers.ListField(child=serializers.CharField(), source="downstream")
    doc_md = serializers.CharField()
    operator_name = serializers.CharField(source="operator")
    params = serializers.SerializerMethodField()
    class_ref = serializers.SerializerMethodField()
    is_mapped = serializers.SerializerMethodField()
    extra_links = serializers.ListField(child=serializers.CharField())

    def get_task_display_name(self, task: TaskSpec) -> str:
        return task.display_name or task.task_id

    def get_start_date(self, task: TaskSpec) -> str | None:
        return serializers.DateTimeField().to_representation(
            task.start_date or self.context["spec"].schedule.start_date
        )

    def get_end_date(self, task: TaskSpec) -> str | None:
        return serializers.DateTimeField().to_representation(
            task.end_date or self.context["spec"].schedule.end_date
        )

    def get_params(self, task: TaskSpec) -> dict[str, Any]:
        return params_of(self.context["spec"], source="dag")

    def get_is_mapped(self, task: TaskSpec) -> bool:
        return task.expansion is not None

    def get_class_ref(self, task: TaskSpec) -> dict[str, str]:
        module, _, name = task.class_path.rpartition(".")
        return {"module_path": module, "class_name": name or task.operator}


class TaskList(Endpoint):
    @needs("view_dag")
    def get(self, request: Request, dag_id: str) -> Response:
        spec = find_dag(dag_id).graph.spec
        order = request.query_params.get("order_by", "task_id")
        if (name := order.removeprefix("-")) not in ORDERINGS:
            raise InvalidError(f"Tasks cannot be ordered by {order!r}. Use {', '.join(ORDERINGS)}.")
        tasks = list(map(TaskSerializer(context={"spec": spec}).to_representation, spec.tasks))
        tasks.sort(key=lambda task: (task[name] is None, task[name]), reverse=order != name)
        return Response({"tasks": tasks, "total_entries": len(tasks)})


class TaskView(Endpoint):
    @needs("view_dag")
    def get(self, request: Request, dag_id: str, task_id: str) -> Response:
        graph = find_dag(dag_id).graph
        if task_id not in graph.tasks:
            raise NotFoundError(f"DAG {dag_id!r} has no task {task_id!r}.")
        return Response(TaskSerializer(graph.tasks[task_id], context={"spec": graph.spec}).data)
