"""The scheduled task instances, in lanes: all in one lane meet the same limits.

So a thousand tasks behind a full pool cost one row to read, and never crowd out one that could start.
"""

from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Case, F, Max, QuerySet, Value, When

from orchestrator.models import TaskInstance
from orchestrator.models.dag_version import graph_of
from orchestrator.models.task_instance import WAITS_FOR_SLOTS
from windvane.rules.capacity import Capacity, Demand
from windvane.rules.reasons import Reason, Why


@dataclass
class Lane:
    demand: Demand  # its task id is empty, unless the lane is that of a task with limits of its own
    version: str
    paused: bool
    priority: int  # the highest in it
    reasons: dict[Reason, datetime] = field(default_factory=dict)  # those stored, and since when

    def refusal(self, capacity: Capacity) -> Reason | None:
        graph = graph_of(self.version)
        task = graph.tasks.get(self.demand.task_id)
        return capacity.refusal(self.demand, graph.spec, task, paused=self.paused)

    def members(self) -> QuerySet[TaskInstance]:
        _, run, task_id, pool, slots = self.demand
        members = TaskInstance.objects.filter(
            WAITS_FOR_SLOTS, dag_run_id=run, pool=pool, pool_slots=slots, has_own_limits=bool(task_id)
        )
        return (members.filter(task_id=task_id) if task_id else members).order_by("-priority", "pk")


# Composed once: that takes longer than running it.
_GROUPS = (
    TaskInstance.objects.filter(WAITS_FOR_SLOTS)
    .annotate(limited_task=Case(When(has_own_limits=True, then=F("task_id")), default=Value("")))
    .values_list(
        *("dag_id", "dag_run_id", "limited_task", "pool", "pool_slots"),
        *("dag_run__version_id", "dag__is_paused", "reason_code", "reason"),
    )
    .annotate(Max("priority"), Max("reason_since"))
)


def read_lanes() -> list[Lane]:
    lanes: dict[Demand, Lane] = {}
    for *columns, version, paused, code, message, priority, since in _GROUPS.all():
        demand = Demand(*columns)
        lane = lanes.setdefault(demand, Lane(demand, version, paused, priority))
        lane.priority = max(lane.priority, priority)
        lane.reasons[Reason(Why(code), message)] = since
    return list(lanes.values())
