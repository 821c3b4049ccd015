from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.api.endpoint import Endpoint
from orchestrator.api.formats import stored_json
from orchestrator.api.inputs import Integer, parameter
from orchestrator.api.permissions import needs
from orchestrator.api.v2.fields import DagDisplayName, task_display_name
from orchestrator.api.v2.filters import dates, equal, patterns, within
from orchestrator.api.v2.listing import Listing, same_names
from orchestrator.api.v2.task_instances import named_task_instance
from orchestrator.models import XCom
from windvane.errors import NotFoundError

RUN = "task_instance__dag_run"


class XComSerializer(serializers.Serializer[XCom]):
    key = serializers.CharField()
    timestamp = serializers.DateTimeField()
    logical_date = serializers.DateTimeField(source="task_instance.dag_run.logical_date")
    map_index = serializers.IntegerField(source="task_instance.map_index")
    task_id = serializers.CharField(source="task_instance.task_id")
    dag_id = serializers.CharField(source="task_instance.dag_id")
    run_id = serializers.CharField(source="task_instance.dag_run.run_id")
    dag_display_name = DagDisplayName(source="task_instance.dag_run.graph")
    task_display_name = serializers.SerializerMethodField()
    run_after = serializers.DateTimeField(source="task_instance.dag_run.run_after")

    def get_task_display_name(self, xcom: XCom) -> str:
        return task_display_name(xcom.task_instance.dag_run.graph, xcom.task_instance.task_id)


class XComList(Listing):
    collection = "xcom_entries"
    serializer_class = XComSerializer
    filters = {
        "xcom_key": equal("key"),
        "map_index": equal("task_instance__map_index", Integer()),
        "map_index_filter": equal("task_instance__map_index", Integer()),
        **patterns("xcom_key", "key"),
        **patterns("run_id", f"{RUN}__run_id"),
        **patterns("task_id", "task_instance__task_id"),
        **dates("logical_date", f"{RUN}__logical_date"),
        **dates("run_after", f"{RUN}__run_after"),
    }
    lacking = ("dag_display_name_",)
    orderings = {
        **same_names("key", "timestamp"),
        **{name: f"task_instance__{name}" for name in ("task_id", "map_index")},
        **{name: f"{RUN}__{name}" for name in ("dag_id", "run_id", "run_after")},
    }
    default_order = ("dag_id", "task_id", "run_id", "map_index", "key")

    @needs("view_xcom")
    def get(self, request: Request, dag_id: str, run_id: str, task_id: str) -> Response:
        named = within(**{f"{RUN}__dag_id": dag_id, f"{RUN}__run_id": run_id}, task_instance__task_id=task_id)
        return self.page(XCom.objects.filter(named).select_related(RUN).defer("value", f"{RUN}__conf"))


class XComView(Endpoint):
    """Values are shown as they are stored: the servers never rebuild users' objects."""

    @needs("view_xcom")
    def get(self, request: Request, key: str, **path: Any) -> Response:
        ti = named_task_instance(request, **path)
        xcom = ti.xcoms.filter(key=key).first()
        if xcom is None:
            raise NotFoundError(f"{ti} has no XCom {key!r}.")
        value = stored_json(xcom.value)
        if parameter(request.query_params, "stringify", serializers.BooleanField()) and value is not None:
            value = str(value)
        return Response({**XComSerializer(xcom).data, "value": value})
