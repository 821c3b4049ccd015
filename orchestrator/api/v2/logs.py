"""A try's log, a page at a time."""

import json
import re
from typing import Any

from rest_framework import serializers
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import parameter
from orchestrator.api.permissions import needs
from orchestrator.api.v2.task_instances import named_task_instance
from orchestrator.logs import Log
from windvane import limits
from windvane.errors import InvalidError, NotFoundError

PAGE_BYTES = 2 * limits.MIB
FULL_PAGE_BYTES = 32 * limits.MIB
LOGGED_LINE = re.compile(r"\[(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z)\] ([A-Z]+) - (.*)")


class JsonLinesRenderer(BaseRenderer):
    media_type = "application/x-ndjson"
    format = "ndjson"

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> str:
        return "".join(f"{json.dumps(line)}\n" for line in data.get("content", [data]))


class LogView(Endpoint):
    renderer_classes = [JSONRenderer, JsonLinesRenderer]

    @needs("view_taskinstance")
    def get(self, request: Request, try_number: int, **path: Any) -> Response:
        ti = named_task_instance(request, **path)
        if not 0 < try_number <= ti.try_number:
            raise NotFoundError(f"{ti} has no try {try_number}. Its latest is {ti.try_number}.")
        whole = parameter(request.query_params, "full_content", serializers.BooleanField(), False)
        excerpt = Log.of_try(ti, try_number).read(_offset(request), FULL_PAGE_BYTES if whole else PAGE_BYTES)
        may_grow = try_number == ti.try_number and ti.launch_id is not None
        token = str(excerpt.end) if may_grow or excerpt.end < excerpt.size else None
        lines = excerpt.text.removesuffix("\n").split("\n") if excerpt.text else []
        return Response(
            {"content": [_message(line) for line in lines], "continuation_token": token},
            headers={"Airflow-Continuation-Token": token} if token else None,
        )


def _offset(request: Request) -> int:
    token = request.query_params.get("token") or "0"
    if not re.fullmatch(r"[0-9]{1,18}", token):
        raise InvalidError("That is not a log's token. Pass the continuation_token of the page before.")
    return int(token)


def _message(line: str) -> dict[str, str]:
    if logged := LOGGED_LINE.fullmatch(line):
        return {"timestamp": logged[1], "event": logged[3], "level": logged[2].lower()}
    return {"event": line}
