"""Lists across DAGs, which take their filters in a body."""

from functools import cached_property

from django.http import QueryDict
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.api.inputs import OPTIONAL, Body, validated
from orchestrator.api.permissions import needs
from orchestrator.api.v2.filters import EVERY, any_of
from orchestrator.api.v2.listing import Listing
from orchestrator.api.v2.runs import RunList
from orchestrator.api.v2.task_instances import NO_STATE, TaskInstanceList

RENAMED = {"page_offset": "offset", "page_limit": "limit", "states": "state"}
MOST_VALUES = 10_000


class Batch(Listing):
    http_method_names = ["post"]
    page_size = 100

    @cached_property
    def query(self) -> QueryDict:
        """The body, as the query string that would ask the same."""
        names = [*self.filters, *RENAMED, "order_by", "executor"]
        shape = type("Filters", (Body,), {name: serializers.JSONField(**OPTIONAL) for name in names})
        query = QueryDict(mutable=True)
        for name, value in validated(shape, self.request.data).items():
            values = value if isinstance(value, list) else [] if value is None else [value]
            if len(values) > MOST_VALUES:
                raise ValidationError({"body": {name: [f"Name up to {MOST_VALUES:,} at a time."]}})
            if values:
                texts = [NO_STATE if each is None else str(each) for each in values]
                query.setlist(RENAMED.get(name, name), texts)
        return query


class RunBatch(Batch, RunList):
    filters = {**RunList.filters, "dag_ids": any_of("dag_id")}

    @needs("view_dagrun")
    def post(self, request: Request, dag_id: str = EVERY) -> Response:
        return self.get(request, dag_id)


class TaskInstanceBatch(Batch, TaskInstanceList):
    filters = {
        **TaskInstanceList.filters,
        "dag_ids": any_of("dag_run__dag_id"),
        "dag_run_ids": any_of("dag_run__run_id"),
        "task_ids": any_of("task_id"),
    }

    @needs("view_taskinstance")
    def post(self, request: Request) -> Response:
        return self.get(request, EVERY, EVERY)
