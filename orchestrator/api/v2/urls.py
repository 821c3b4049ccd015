"""A run id may hold slashes, so the routes below a run come before the run's own."""

from typing import Any

from django.urls import path, re_path, register_converter
from django.urls.converters import IntConverter
from rest_framework.request import Request

from orchestrator.api.endpoint import PublicEndpoint
from orchestrator.api.v2 import (
    batches,
    clearing,
    connections,
    dags,
    import_errors,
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
    path(f"{DAG}/dagRuns", runs.RunList.as_view()),
    path(f"{TASK}/xcomEntries/<path:key>", xcoms.XComView.as_view()),
    path(f"{TASK}/xcomEntries", xcoms.XComList.as_view()),
    path(f"{TASK}/logs/<index:try_number>", logs.LogView.as_view()),
    path(f"{TASK}/tries", tries.TryList.as_view()),
    path(f"{TASK}/tries/<index:try_number>", tries.TryView.as_view()),
    path(f"{MAPPED}/tries", tries.TryList.as_view()),
    path(f"{MAPPED}/tries/<index:try_number>", tries.TryView.as_view()),
    path(MAPPED, task_instances.TaskInstanceView.as_view()),
    path(TASK, task_instances.TaskInstanceView.as_view()),
    path(f"{RUN}/taskInstances", task_instances.TaskInstanceList.as_view()),
    path(f"{RUN}/clear", clearing.ClearRunView.as_view()),
    path(RUN, runs.RunView.as_view()),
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
