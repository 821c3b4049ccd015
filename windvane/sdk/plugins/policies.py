"""Cluster policies: an installation's functions that change, refuse or leave out DAGs as they load."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from windvane.config import sources
from windvane.sdk.definitions.dag import DAG
from windvane.sdk.entry_points import installed
from windvane.sdk.exceptions import AirflowClusterPolicySkipDag
from windvane.sdk.plugins.plugin import implementation

LOCAL_SETTINGS = "airflow_local_settings"


def admitted(dags: dict[str, DAG]) -> dict[str, DAG]:
    """The DAGs that no policy skips, as the policies left them. A violation fails the whole file."""
    for_dags, for_tasks = named("dag_policy"), named("task_policy")
    kept = {}
    for dag in dags.values():
        try:
            for policy in for_dags:
                policy(dag)
            for policy in for_tasks:
                for task in dag.tasks:
                    policy(task)
        except AirflowClusterPolicySkipDag:
            continue
        kept[dag.dag_id] = dag
    return kept


def named(name: str) -> list[Callable[..., Any]]:
    """The policies of installed packages, then that of `airflow_local_settings`, which has the last word."""
    if (folder := str(sources.home() / "config")) not in sys.path:
        sys.path.append(folder)
    found = [implementation(entry.load(), name) for entry in installed("airflow.policy")]
    if LOCAL_SETTINGS in sys.modules or find_spec(LOCAL_SETTINGS):
        found.append(getattr(import_module(LOCAL_SETTINGS), name, None))
    return [policy for policy in found if policy]


def pod_mutation_hook(pod: Any) -> None:
    for policy in named("pod_mutation_hook"):
        policy(pod)
