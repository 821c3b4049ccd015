"""The Django admin. It reads the tables, and changes them only through `orchestrator.actions`."""

from orchestrator.admin import (
    assets,
    backfills,
    connections,
    dags,
    pools,
    roles,
    runs,
    task_instances,
    tokens,
    triggers,
    users,
    variables,
    xcoms,
)

__all__ = [
    "assets",
    "backfills",
    "connections",
    "dags",
    "pools",
    "roles",
    "runs",
    "task_instances",
    "tokens",
    "triggers",
    "users",
    "variables",
    "xcoms",
]
