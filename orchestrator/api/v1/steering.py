"""Clearing and marking, which answer with references to the task instances."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions.marking import mark_tasks
from orchestrator.api import reach
from orchestrator.api.contract import described
from orchestrator.api.endpoint import Collection
from orchestrator.api.inputs import OPTIONAL, Body, Text
from orchestrator.api.permissions import needs
from orchestrator.api.v1.dialect import Older
from orchestrator.api.v1.fields import ExecutionDate, Reshaped
from orchestrator.api.v1.runs import RunSerializer
from orchestrator.api.v1.task_instances import TaskInstanceSerializer
from orchestrator.api.v2 import clearing, clearing_runs, marking
from orchestrator.api.v2.task_instances import TaskInstanceReader
from orchestrator.models import DagRun, TaskInstance
from windvane.errors import NotFoundError
from windvane.states import TaskState


class ReferenceSerializer(serializers.Serializer[TaskInstance]):
    task_id = serializers.CharField()
    dag_id = serializers.CharField()
    dag_run_id = serializers.CharField(source="dag_run.run_id")
    execution_date = ExecutionDate(source="dag_run")


class ReferencesSerializer(serializers.Serializer[Any]):
    task_instances = ReferenceSerializer(many=True)


class TaskClearing(Reshaped, clearing.TaskClearing):
    omitted = ("prevent_running_task", "note")

    # There are no sub-DAGs for these two to reach.
    include_subdags = serializers.BooleanField(required=False)
    include_parentdag = serializers.BooleanField(required=False)


class Mark(Body):
    dry_run = serializers.BooleanField(default=True)
    new_state = marking.Mark()


class TaskMark(Mark, marking.Reach):
    task_id = Text()
    dag_run_id = Text(**OPTIONAL)
    execution_date = serializers.DateTimeField(**OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if bool(attrs.get("dag_run_id")) == bool(attrs.get("execution_date")):
            raise serializers.ValidationError("Give either dag_run_id or execution_date.")
        return attrs


class ClearRunView(Older, clearing_runs.ClearRunView):
    serializer_class, preview_class = RunSerializer, ReferencesSerializer


class ClearTasksView(Older, clearing.ClearTasksView):
    serializer_class, body_class = ReferenceSerializer, TaskClearing


class MarkTasksView(Older, Collection):
    collection = "task_instances"
    serializer_class, body_class = ReferenceSerializer, TaskMark

    @needs("change_taskinstance")
    @described(many=True)
    def post(self, request: Request, dag_id: str) -> Response:
        """Mark a task's instances. It is a dry run unless the body says otherwise"""
        state = TaskState(self.body["new_state"])
        touched = marking.Target.task(self._run(dag_id), self.body["task_id"], None).reached(self.body)
        response = self.listed(touched.exclude(state=state))
        if not self.body["dry_run"]:
            mark_tasks(touched, state, actor=self.actor)
        return response

    def _run(self, dag_id: str) -> DagRun:
        if run_id := self.body.get("dag_run_id"):
            return reach.find_run(self.request, dag_id, run_id)
        date = self.body["execution_date"]
        if run := reach.find_dag(self.request, dag_id).runs.filter(logical_date=date).first():
            return run
        raise NotFoundError(f"DAG {dag_id!r} has no run for {date.isoformat()}.")


class TaskInstanceView(Older, TaskInstanceReader):
    serializer_class, body_class = TaskInstanceSerializer, Mark

    @needs("change_taskinstance")
    @described(body=Mark, reply=ReferenceSerializer)
    def patch(self, request: Request, **path: Any) -> Response:
        """Mark a task instance. It is a dry run unless the body says otherwise"""
        state, ti = TaskState(self.body["new_state"]), self.task_instance()
        if not self.body["dry_run"]:
            mark_tasks(reach.task_instances(request).filter(pk=ti.pk), state, actor=self.actor)
        return Response(ReferenceSerializer(ti).data)
