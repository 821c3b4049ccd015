"""The Django admin. It reads the tables, and changes them only through `orchestrator.actions`."""

from django.contrib import admin

from orchestrator.admin import (
    assets,
    backfills,
    connections,
    dags,
    pools,
    runs,
    task_instances,
    triggers,
    variables,
    xcoms,
)

__all__ = [
    "assets",
    "backfills",
    "connections",
    "dags",
    "pools",
    "runs",
    "task_instances",
    "triggers",
    "variables",
    "xcoms",
]

admin.site.site_header = admin.site.site_title = "Windvane"
admin.site.index_title = "Admin"
