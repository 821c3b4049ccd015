"""A task instance's extra links. Its operator leaves each one's address in an XCom."""

from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.api.endpoint import Endpoint
from orchestrator.api.formats import stored_json
from orchestrator.api.inputs import Integer, parameter
from orchestrator.api.permissions import needs
from orchestrator.api.v2.task_instances import named_task_instance
from windvane.errors import NotFoundError


class LinkList(Endpoint):
    @needs("view_taskinstance")
    def get(self, request: Request, **path: Any) -> Response:
        ti = named_task_instance(request, **path)
        if parameter(request.query_params, "try_number", Integer(), ti.try_number) != ti.try_number:
            raise NotFoundError(f"{ti} keeps only the links of its latest try, which is {ti.try_number}.")
        task = ti.dag_run.graph.tasks.get(ti.task_id)
        keys = task.extra_links if task else {}
        stored = {xcom.key: stored_json(xcom.value) for xcom in ti.xcoms.filter(key__in=keys.values())}
        links = {name: url if isinstance(url := stored.get(key), str) else None for name, key in keys.items()}
        return Response({"extra_links": links, "total_entries": len(links)})
