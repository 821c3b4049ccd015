"""The order of a DAG's tasks, and the cycle that prevents one."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise
from typing import TYPE_CHECKING

from windvane.sdk.definitions.origin import blaming
from windvane.sdk.exceptions import AirflowDagCycleException

if TYPE_CHECKING:
    from windvane.sdk.definitions.operator import BaseOperator
    from windvane.sdk.definitions.task_graph import TaskGraph


def upstream_first(dag: TaskGraph) -> list[BaseOperator]:
    """Every task after its upstream tasks, and otherwise in the order of definition."""
    tasks = dag.tasks
    position = {task.task_id: index for index, task in enumerate(tasks)}
    sorter = TopologicalSorter({task.task_id: sorted(task.upstream_task_ids) for task in tasks})
    try:
        sorter.prepare()
    except CycleError as error:
        _refuse_cycle(dag, error.args[1])
    ordered: list[BaseOperator] = []
    ready: list[int] = []
    while sorter.is_active():
        for task_id in sorter.get_ready():
            heappush(ready, position[task_id])
        ordered.append(tasks[heappop(ready)])
        sorter.done(ordered[-1].task_id)
    return ordered


def _refuse_cycle(dag: TaskGraph, cycle: list[str]) -> None:
    edges = set(pairwise(cycle))
    closing = next((edge for edge in reversed(dag.edge_origins) if edge in edges), (cycle[-2], cycle[-1]))
    with blaming(dag.edge_origins.get(closing)):
        raise AirflowDagCycleException(
            f"DAG {dag.dag_id!r} has a cycle, so none of these tasks could start: {' >> '.join(cycle)}. "
            f"Remove one of the edges, such as {' >> '.join(closing)}."
        ) from None


def check_cycle(dag: TaskGraph) -> None:
    upstream_first(dag)
