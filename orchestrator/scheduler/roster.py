"""A run's task instances as one review sees them, read as they are needed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from django.db.models import QuerySet

from orchestrator.models import DagRun, TaskInstance
from windvane.states import WAITING_STATES, TaskState

PIECEMEAL_READS = 8  # after so many, a change is spreading far, and one read of the rest is cheaper
MOST_IDS = 500  # in one query


class Roster:
    def __init__(self, run: DagRun) -> None:
        self._run = run
        self._held: dict[str, dict[int, TaskInstance]] = defaultdict(dict)  # those that a review may change
        self._states: dict[str, dict[int, TaskState]] = defaultdict(dict)
        self._read_waiting: set[str] = set()
        self._read_states: set[str] = set()
        self._reads = 0

    def hold(self, instances: Iterable[TaskInstance]) -> list[TaskInstance]:
        """One object for each row, however often it is read."""
        return [self._held[ti.task_id].setdefault(ti.map_index, ti) for ti in instances]

    def waiting(self, task_ids: Collection[str]) -> list[TaskInstance]:
        """The instances of these tasks that are yet to be decided on, upstream first."""
        self.hold(self._unread(task_ids, self._read_waiting).filter(state__in=WAITING_STATES))
        ordered = sorted(task_ids, key=self._run.graph.position.__getitem__)
        return [
            ti for task_id in ordered for ti in self._held[task_id].values() if ti.state in WAITING_STATES
        ]

    def read_states(self, task_ids: Collection[str]) -> None:
        rows = self._unread(task_ids, self._read_states).values_list("task_id", "map_index", "state")
        for task_id, map_index, state in rows:
            self._states[task_id][map_index] = TaskState(state)

    def states(self, task_ids: Iterable[str]) -> Iterator[tuple[str, TaskState]]:
        """Of tasks that `read_states` has read. One that the run leaves out counts as never done."""
        for task_id in task_ids:
            held = {index: TaskState(ti.state) for index, ti in self._held[task_id].items()}
            for state in (self._states[task_id] | held).values() or (TaskState.NONE,):
                yield task_id, state

    def _unread(self, task_ids: Collection[str], read: set[str]) -> QuerySet[TaskInstance]:
        instances = self._run.task_instances
        if not (wanted := set(task_ids) - read):
            return instances.none()
        self._reads += 1
        if self._reads > PIECEMEAL_READS or len(wanted) > MOST_IDS:
            read.update(self._run.graph.tasks)
            return instances.all()
        read |= wanted
        return instances.filter(task_id__in=wanted)
