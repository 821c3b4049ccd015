from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.actions.runs import set_note
from orchestrator.api.permissions import needs
from orchestrator.api.v1.dialect import OffsetRenderer, Older, OlderListing, kept, ranges
from orchestrator.api.v1.fields import ExecutionDate, Reshaped
from orchestrator.api.v1.runs import NoteBody
from orchestrator.api.v2 import (
    batches,
    links,
    logs,
    task_instance_shapes,
    task_instances,
    tries,
    versions,
    xcoms,
)
from orchestrator.api.v2.fields import Always
from orchestrator.api.v2.task_instances import OfTask, TaskInstanceListing
from orchestrator.logs.log import Excerpt

NEWER = ("dag_display_name", "operator_name", "scheduled_when", "dag_version")
FILTERS = {
    **ranges(
        TaskInstanceListing.filters, "execution_date", "start_date", "end_date", "updated_at", "duration"
    ),
    **kept(TaskInstanceListing.filters, "state", "pool", "queue", "executor"),
}


class TrySerializer(Reshaped, task_instance_shapes.TrySerializer):
    omitted: tuple[str, ...] = NEWER

    unixname = Always("")  # the clients refuse null


class TriggerSerializer(Reshaped, task_instance_shapes.TriggerSerializer):
    omitted = ("queue",)


class TaskInstanceSerializer(TrySerializer, task_instance_shapes.TaskInstanceSerializer):
    omitted = (*NEWER, "id", "logical_date", "run_after")

    execution_date = ExecutionDate(source="dag_run")
    trigger = TriggerSerializer(allow_null=True)
    sla_miss = Always(None)

    def get_rendered_map_index(self, ti: Any) -> str | None:
        return ti.map_label or None


class TaskInstanceList(OlderListing, task_instances.TaskInstanceList):
    serializer_class, filters = TaskInstanceSerializer, FILTERS


class MappedList(OlderListing, task_instances.MappedList):
    serializer_class, filters = TaskInstanceSerializer, FILTERS


class TaskInstanceBatch(batches.TaskInstanceBatch, OlderListing):
    serializer_class, envelope, filters = TaskInstanceSerializer, {}, FILTERS | batches.OF_TASKS


class NoteView(Older, OfTask):
    serializer_class = TaskInstanceSerializer
    body_class = NoteBody

    @needs("change_taskinstance")
    def patch(self, request: Request, **path: Any) -> Response:
        """Change a task instance's note"""
        note = self.body["note"]
        set_note(self.task_instance(), note, actor=self.actor)
        return self.shown(self.presentable_task_instance())


class TryList(Older, tries.TryList):
    serializer_class = TrySerializer


class TryView(Older, tries.TryView):
    serializer_class = TrySerializer


class LinkList(Older, OfTask):
    serializer_class: Any = serializers.DictField

    @needs("view_taskinstance")
    def get(self, request: Request, **path: Any) -> Response:
        """Get a task instance's extra links, by name"""
        return Response(links.links_of(self.task_instance()))


class LogSerializer(serializers.Serializer[Any]):
    content = serializers.CharField()
    continuation_token = serializers.CharField()


class LogView(Older, logs.LogView):
    renderer_classes = [versions.SourceRenderer, OffsetRenderer]
    serializer_class = LogSerializer

    def presented(self, excerpt: Excerpt, token: str | None) -> dict[str, Any]:
        return {"content": excerpt.text, "continuation_token": str(excerpt.end)}


class XComSerializer(Reshaped, xcoms.XComSerializer):
    omitted = ("logical_date", "run_id", "dag_display_name", "task_display_name", "run_after")

    execution_date = ExecutionDate(source="task_instance.dag_run")


class XComValueSerializer(XComSerializer, xcoms.XComValueSerializer):
    pass


class XComList(OlderListing, xcoms.XComListing):
    serializer_class, filters = XComSerializer, kept(xcoms.XComListing.filters, "xcom_key", "map_index")


class XComView(Older, xcoms.XComReader):
    serializer_class = XComValueSerializer
    query_options = {**OfTask.query_options, "stringify": serializers.BooleanField(default=True)}
