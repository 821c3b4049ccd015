"""Who typed a command, and which DAGs they mean."""

import getpass
import re

from orchestrator.models import Dag
from windvane.errors import InvalidError, NotFoundError


def dag_ids_matching(pattern: str) -> list[str]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InvalidError(
            f"{pattern!r} is not a regular expression: {error}. For any text, write .*"
        ) from None
    known = Dag.objects.filter(is_stale=False).order_by("dag_id").values_list("dag_id", flat=True)
    if found := list(filter(expression.search, known)):
        return found
    raise NotFoundError(f"No DAG's id matches {pattern!r}. `windvane dags list` shows them.")


def actor() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "cli"
