"""A DAG version, indexed for the questions that scheduling asks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from windvane.spec import DagSpec, TaskSpec

Edges = Mapping[str, Sequence[str]]


class Graph:
    def __init__(self, spec: DagSpec) -> None:
        self.spec = spec
        self.tasks = {task.task_id: task for task in spec.tasks}
        self.position = {task_id: index for index, task_id in enumerate(self.tasks)}
        self.children = {task.task_id: task.downstream for task in spec.tasks}
        self.parents: dict[str, list[str]] = {task_id: [] for task_id in self.tasks}
        for task in spec.tasks:
            for child in task.downstream:
                self.parents[child].append(task.task_id)

    @cached_property
    def leaves(self) -> frozenset[str]:
        """The tasks whose states decide the run's."""
        return frozenset(task_id for task_id, children in self.children.items() if not children)

    @cached_property
    def looks_back(self) -> bool:
        return any(task.depends_on_past for task in self.spec.tasks)

    def descendants(self, task_ids: Iterable[str]) -> set[str]:
        return _reachable(task_ids, self.children)

    def ancestors(self, task_ids: Iterable[str]) -> set[str]:
        return _reachable(task_ids, self.parents)

    def start_date(self, task: TaskSpec) -> datetime | None:
        return task.start_date or self.spec.schedule.start_date

    def tasks_at(self, logical_date: datetime | None) -> list[TaskSpec]:
        """The tasks that belong in a run: those whose own dates include the run's."""
        if logical_date is None:
            return list(self.spec.tasks)
        return [
            task
            for task in self.spec.tasks
            if (self.start_date(task) or logical_date) <= logical_date
            and logical_date <= (task.end_date or self.spec.schedule.end_date or logical_date)
        ]

    def priority(self, task: TaskSpec) -> int:
        match task.weight_rule:
            case "downstream":
                return self._weight_below[task.task_id]
            case "upstream":
                return self._weight_above[task.task_id]
            case "absolute":
                return task.priority_weight

    @cached_property
    def _weight_below(self) -> dict[str, int]:
        return self._total_weights(reversed(self.tasks), self.children)

    @cached_property
    def _weight_above(self) -> dict[str, int]:
        return self._total_weights(self.tasks, self.parents)

    def _total_weights(self, order: Iterable[str], edges: Edges) -> dict[str, int]:
        # Sets of tasks are bits of an integer: real sets would take seconds on thousands of tasks.
        with_weight: dict[int, int] = defaultdict(int)
        reach: dict[str, int] = {}
        for task_id in order:
            reach[task_id] = 1 << self.position[task_id]
            with_weight[self.tasks[task_id].priority_weight] |= reach[task_id]
            for neighbour in edges[task_id]:
                reach[task_id] |= reach[neighbour]
        return {
            task_id: sum(weight * (reached & tasks).bit_count() for weight, tasks in with_weight.items())
            for task_id, reached in reach.items()
        }


def _reachable(task_ids: Iterable[str], edges: Edges) -> set[str]:
    found: set[str] = set()
    frontier = list(task_ids)
    while frontier:
        new = set(edges.get(frontier.pop(), ())) - found
        found |= new
        frontier += new
    return found
