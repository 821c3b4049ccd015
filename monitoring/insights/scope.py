"""Keeping an answer to some DAGs: those that were chosen, or that a user may see."""

from collections.abc import Iterable
from typing import TypeVar

from django.db.models import Model, QuerySet

Row = TypeVar("Row", bound=Model)
DagIds = Iterable[str] | None  # a list or a query; None for all


def of_dags(rows: QuerySet[Row], dag_ids: DagIds) -> QuerySet[Row]:
    return rows if dag_ids is None else rows.filter(dag_id__in=dag_ids)
