"""When each kind of work is next due: all that an idle scheduler has to ask."""

from datetime import UTC, datetime
from typing import NamedTuple

from django.db import connection

NEVER = datetime.max.replace(tzinfo=UTC)

# Each reads the first entry of a partial index.
EARLIEST = "SELECT " + ", ".join(
    f"(SELECT min({column}) FROM orchestrator_{table} WHERE {column} IS NOT NULL)"
    for table, column in (
        ("dag", "review_at"),
        ("dagrun", "review_at"),
        ("taskinstance", "review_at"),
        ("launch", "deadline"),
    )
)


class Agenda(NamedTuple):
    dags: datetime
    runs: datetime
    tasks: datetime
    launches: datetime

    @classmethod
    def read(cls) -> "Agenda":
        with connection.cursor() as cursor:
            cursor.execute(EARLIEST)
            return cls(*map(_instant, cursor.fetchone()))


def _instant(value: datetime | str | None) -> datetime:
    if isinstance(value, str):  # from SQLite
        return datetime.fromisoformat(value).replace(tzinfo=UTC)
    return value or NEVER
