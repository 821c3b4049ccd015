"""Many rows in one PostgreSQL statement, sent as JSON: a fan-out's writes, at a fraction of their cost."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django.db import connection, models

from orchestrator.database import is_postgresql

Fields = tuple["models.Field[Any, Any]", ...]
Rows = Sequence[tuple[Any, ...]]

MANY = 8
# Those whose values need no preparing. A subclass may encrypt.
PLAIN = (
    models.BigAutoField,
    models.BigIntegerField,
    models.BooleanField,
    models.CharField,
    models.DateTimeField,
    models.FloatField,
    models.ForeignKey,
    models.IntegerField,
    models.TextField,
    models.UUIDField,
)


def suits(fields: Fields, rows: Rows) -> bool:
    return len(rows) >= MANY and is_postgresql() and all(type(field) in PLAIN for field in fields)


def insert(model: type[models.Model], fields: Fields, rows: Rows) -> None:
    columns = ", ".join(f'"{field.column}"' for field in fields)
    values = ", ".join(_given(field, index) for index, field in enumerate(fields))
    _execute(f"INSERT INTO {model._meta.db_table} ({columns}) SELECT {values} FROM {{rows}}", rows)


def update(model: type[models.Model], changed: Fields, where: Fields, rows: Rows) -> int:
    terms = [f'"{field.column}" = {_given(field, index)}' for index, field in enumerate(changed + where)]
    assignments, conditions = ", ".join(terms[: len(changed)]), " AND ".join(terms[len(changed) :])
    return _execute(f"UPDATE {model._meta.db_table} SET {assignments} FROM {{rows}} WHERE {conditions}", rows)


def _given(field: "models.Field[Any, Any]", index: int) -> str:
    kind = str(field.db_type(connection)).partition("(")[0]  # a cast to varchar(n) would cut silently
    return f"(given ->> {index})::{kind}"


def _execute(sql: str, rows: Rows) -> int:
    with connection.cursor() as cursor:
        text = msgspec.json.encode(rows, enc_hook=str).decode()  # the hook is for pendulum's datetimes
        cursor.execute(sql.format(rows="jsonb_array_elements(%s::jsonb) given"), [text])
        return int(cursor.rowcount)
