"""A run id may hold slashes, so the routes below a run come before the run's own."""

from typing import Any

from django.urls import path, re_path, register_converter
from django.urls.converters import IntConverter
from rest_framework.request import Request

from orchestrator.api.endpoint import PublicEndpoint
from orchestrator.api.v2 import (
    asset_events,
    assets,
    backfills,
    batches,
    clearing,
    connections,
    dags,
    import_errors,
    links,
    logs,
    monitor,
    pools,
    runs,
    task_instances,
    tasks,
    tries,
    variables,
    xcoms,
)
from windvane.errors import NotFoundError


class IndexConverter(IntConverter):
    regex = "-?[0-9]{1,9}"


class UnknownRoute(PublicEndpoint):
    """Answers in JSON, where Django would with a page."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        raise NotFoundError(f"Windvane's API has no route {request.path}.")


register_converter(IndexConverter, "index")

DAG = "dags/<dag_id>"
RUN = f"{DAG}/dagRuns/<path:run_id>"
TASK = f"{RUN}/taskInstances/<task_id>"
MAPPED = f"{TASK}/<index:map_index>"
ASSET = "assets/<index:asset_id>"
BACKFILL = "backfills/<index:backfill_id>"

urlpatterns = [
    path("monitor/health", monitor.HealthView.as_view()),
    path("version", monitor.VersionView.as_view()),
    path("dags", dags.DagList.as_view()),
    path("dags/~/dagRuns/list", batches.RunBatch.as_view()),
    path("dags/~/dagRuns/~/taskInstances/list", batches.TaskInstanceBatch.as_view()),
    path(DAG, dags.DagView.as_view()),
    path(f"{DAG}/details", dags.DagDetailsView.as_view()),
    path(f"{DAG}/tasks", tasks.TaskList.as_view()),
    path(f"{DAG}/tasks/<task_id>", tasks.TaskView.as_view()),
    path(f"{DAG}/clearTaskInstances", clearing.ClearTasksView.as_view()),
    path(f"{DAG}/assets/queuedEvents", asset_events.QueuedEventList.as_view()),
    path(f"{DAG}/{ASSET}/queuedEvents", asset_events.QueuedEventView.as_view()),
    path(f"{DAG}/dagRuns", runs.RunList.as_view()),
    path(f"{TASK}/xcomEntries/<path:key>", xcoms.XComView.as_view()),
    path(f"{TASK}/xcomEntries", xcoms.XComList.as_view()),
    path(f"{TASK}/logs/<index:try_number>", logs.LogView.as_view()),
    path(f"{TASK}/tries", tries.TryList.as_view()),
    path(f"{TASK}/tries/<index:try_number>", tries.TryView.as_view()),
    path(f"{MAPPED}/tries", tries.TryList.as_view()),
    path(f"{MAPPED}/tries/<index:try_number>", tries.TryView.as_view()),
    path(f"{TASK}/links", links.LinkList.as_view()),
    path(f"{TASK}/listMapped", task_instances.MappedList.as_view()),
    path(f"{TASK}/dry_run", task_instances.MarkDryRunView.as_view()),
    path(f"{MAPPED}/dry_run", task_instances.MarkDryRunView.as_view()),
    path(MAPPED, task_instances.TaskInstanceView.as_view()),
    path(TASK, task_instances.TaskInstanceView.as_view()),
    path(f"{RUN}/taskInstances", task_instances.TaskInstanceList.as_view()),
    path(f"{RUN}/clear", clearing.ClearRunView.as_view()),
    path(f"{RUN}/upstreamAssetEvents", asset_events.UpstreamEventList.as_view()),
    path(RUN, runs.RunView.as_view()),
    path("assets", assets.AssetList.as_view()),
    path("assets/aliases", assets.AliasList.as_view()),
    path("assets/aliases/<index:alias_id>", assets.AliasView.as_view()),
    path("assets/events", asset_events.EventList.as_view()),
    path(ASSET, assets.AssetView.as_view()),
    path(f"{ASSET}/queuedEvents", asset_events.QueuedEventList.as_view()),
    path("backfills", backfills.BackfillList.as_view()),
    path("backfills/dry_run", backfills.DryRunView.as_view()),
    path(BACKFILL, backfills.BackfillView.as_view()),
    path(f"{BACKFILL}/pause", backfills.PauseView.as_view(), {"paused": True}),
    path(f"{BACKFILL}/unpause", backfills.PauseView.as_view(), {"paused": False}),
    path(f"{BACKFILL}/cancel", backfills.CancelView.as_view()),
    path("importErrors", import_errors.ImportErrorList.as_view()),
    path("importErrors/<index:error_id>", import_errors.ImportErrorView.as_view()),
    path("variables", variables.VariableList.as_view()),
    path("variables/<path:key>", variables.VariableView.as_view()),
    path("connections", connections.ConnectionList.as_view()),
    path("connections/<conn_id>", connections.ConnectionView.as_view()),
    path("pools", pools.PoolList.as_view()),
    path("pools/<path:name>", pools.PoolView.as_view()),
    re_path("", UnknownRoute.as_view()),
]
