"""Filtering, ordering and paging, the same for every list."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from django.db.models import F, OrderBy, QuerySet
from django.http import QueryDict
from rest_framework import serializers
from rest_framework.response import Response

from orchestrator.api.endpoint import Endpoint
from orchestrator.api.inputs import Integer, parameter
from orchestrator.api.v2.filters import Filter
from windvane.config import servers
from windvane.errors import InvalidError

NO_CURSORS = {"total_entries_limit": None, "next_cursor": None, "previous_cursor": None}


class Listing(Endpoint):
    collection: str  # the key that the items go under
    serializer_class: type[serializers.Serializer[Any]]
    filters: Mapping[str, Filter] = {}
    lacking: tuple[str, ...] = ()  # prefixes of Airflow's parameters that we refuse rather than ignore
    orderings: Mapping[str, str]  # from a name in order_by to its column
    default_order: tuple[str, ...] = ("id",)
    envelope: Mapping[str, None] = {}
    page_size = 50

    @cached_property
    def query(self) -> QueryDict:
        return self.request.query_params

    def page(self, rows: QuerySet[Any], **context: Any) -> Response:
        rows = self.filtered(rows)
        items = list(self.paged(rows))
        shown = self.serializer_class(items, many=True, context=context | self.context_for(items)).data
        return Response({self.collection: shown, "total_entries": rows.count(), **self.envelope})

    def context_for(self, items: list[Any]) -> dict[str, Any]:
        """What the serializer needs besides the items, read once for the whole page."""
        return {}

    def filtered(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        query = self.query
        for name in query:
            if known := self.filters.get(name):
                rows = rows.filter(known.condition(parameter(query, name, known.field)))
            elif name.startswith(self.lacking):
                raise InvalidError(f"Windvane does not support the parameter {name!r} here. Leave it out.")
        return rows

    def paged(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        query = self.query
        offset = parameter(query, "offset", Integer(min_value=0), 0)
        limit = min(
            parameter(query, "limit", Integer(min_value=0), self.page_size), servers.maximum_page_limit.get()
        )
        return rows.order_by(*self._order(query))[offset : offset + limit]

    def _order(self, query: QueryDict) -> list[OrderBy]:
        names = list(dict.fromkeys(query.getlist("order_by"))) or self.default_order
        columns = []
        for name in names:
            if name.removeprefix("-") not in self.orderings:
                raise InvalidError(
                    f"This list cannot be ordered by {name!r}. Use {', '.join(self.orderings)}."
                )
            column = F(self.orderings[name.removeprefix("-")])
            # Nulls go where PostgreSQL puts them.
            columns.append(column.desc(nulls_first=True) if name[0] == "-" else column.asc(nulls_last=True))
        return [*columns, OrderBy(F("pk"), descending=columns[0].descending)]


def same_names(*columns: str) -> dict[str, str]:
    return {column: column for column in columns}
