"""The parts of routes that both versions of the API share."""

from django.urls import register_converter
from django.urls.converters import IntConverter


class IndexConverter(IntConverter):
    regex = "-?[0-9]{1,18}"


register_converter(IndexConverter, "index")

DAG = "dags/<dag_id>"
RUN = f"{DAG}/dagRuns/<path:run_id>"
TASK = f"{RUN}/taskInstances/<task_id>"
MAPPED = f"{TASK}/<index:map_index>"
