"""Writes of many rows at once. The ORM would spend ten times as long composing them as they take to run."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models

from orchestrator import prepared
from orchestrator.journal import bulk
from orchestrator.journal.bulk import Fields


def insert(model: type[models.Model], rows: Sequence[Mapping[str, Any]], on_conflict: str = "") -> None:
    """Insert rows, given by attribute name. What a row leaves out gets its default."""
    if not rows:
        return
    sql, fields = _insert_statement(model)
    defaults = {field.attname: field.get_default() for field in fields}
    values = [tuple((defaults | dict(row)).values()) for row in rows]
    if not on_conflict and bulk.suits(fields, values):  # one statement may not meet a conflict twice
        bulk.insert(model, fields, values)
    else:
        _execute(sql + (on_conflict and f" ON CONFLICT {on_conflict}"), fields, values)


def update(
    model: type[models.Model], columns: tuple[str, ...], where: tuple[str, ...], rows: Iterable[Iterable[Any]]
) -> int:
    """Each row holds the new values of `columns`, then those that `where` must equal. Counts the matches."""
    (sql, fields), values = _update_statement(model, columns, where), [tuple(row) for row in rows]
    if bulk.suits(fields, values):
        return bulk.update(model, fields[: len(columns)], fields[len(columns) :], values)
    return _execute(sql, fields, values)


@cache
def _insert_statement(model: type[models.Model]) -> tuple[str, Fields]:
    fields = tuple(
        field
        for field in model._meta.fields
        if not (field is model._meta.auto_field or field.db_default is not models.NOT_PROVIDED)
    )
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return (
        f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})",
        fields,
    )


@cache
def _update_statement(
    model: type[models.Model], columns: tuple[str, ...], where: tuple[str, ...]
) -> tuple[str, Fields]:
    by_name = {field.attname: field for field in model._meta.fields} | {"pk": model._meta.pk}
    fields = tuple(by_name[name] for name in columns + where)
    terms = [f'"{field.column}" = %s' for field in fields]
    assignments, conditions = ", ".join(terms[: len(columns)]), " AND ".join(terms[len(columns) :])
    return f"UPDATE {model._meta.db_table} SET {assignments} WHERE {conditions}", fields


def _execute(sql: str, fields: Fields, rows: Iterable[Iterable[Any]]) -> int:
    connection = connections[DEFAULT_DB_ALIAS]
    parameters = [
        [field.get_db_prep_value(value, connection) for field, value in zip(fields, row, strict=True)]
        for row in rows
    ]
    if not parameters:
        return 0
    with prepared.cursor() as cursor:
        if len(parameters) == 1:
            cursor.execute(sql, parameters[0])
        else:
            cursor.executemany(sql, parameters)
        return int(cursor.rowcount)
