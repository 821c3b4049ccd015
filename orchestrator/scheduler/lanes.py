"""The scheduled task instances, in lanes: all in one lane meet the same limits.

So a thousand tasks behind a full pool cost one row to read, and never crowd out one that could start.
"""

from dataclasses import dataclass, field
from datetime import datetime

from django.db import DEFAULT_DB_ALIAS

from orchestrator import prepared
from orchestrator.models import DagRun, TaskInstance
from orchestrator.models.dag_version import graph_of
from orchestrator.prepared import AMONG, Select
from windvane.rules.capacity import Capacity, Demand
from windvane.rules.reasons import Reason, Why

LIMITED_TASK = "CASE WHEN has_own_limits THEN task_id ELSE '' END"
GROUPS = f"""
    SELECT this.dag_id, dag_run_id, {LIMITED_TASK}, pool, pool_slots,
        run.run_id, run.version_id, dag.is_paused, this.reason_code, this.reason,
        max(priority), max(this.reason_since)
    FROM orchestrator_taskinstance this
    JOIN orchestrator_dagrun run ON run.id = dag_run_id
    JOIN orchestrator_dag dag ON dag.dag_id = this.dag_id
    WHERE this.state = 'scheduled'
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
"""
IN_LANE = f"""
    WHERE this.state = 'scheduled' AND dag_run_id = %s AND pool = %s AND pool_slots = %s
    AND {LIMITED_TASK} = %s
"""
IN_ORDER = "ORDER BY priority DESC, this.id LIMIT %s"
FIRST = Select(TaskInstance, f"{IN_LANE} {IN_ORDER}")
SAYING = Select(TaskInstance, f"{IN_LANE} AND this.reason {AMONG} {IN_ORDER}")


@dataclass
class Lane:
    demand: Demand  # its task id is empty, unless the lane is that of a task with limits of its own
    run_id: str
    version: str
    paused: bool
    priority: int  # the highest in it
    reasons: dict[Reason, datetime] = field(default_factory=dict)  # those stored, and since when

    def refusal(self, capacity: Capacity) -> Reason | None:
        graph = graph_of(self.version)
        task = graph.tasks.get(self.demand.task_id)
        return capacity.refusal(self.demand, graph.spec, task, paused=self.paused)

    def first(self, at_most: int) -> list[TaskInstance]:
        return self._with_run(FIRST(*self._key(), at_most))

    def saying(self, messages: list[str], at_most: int) -> list[TaskInstance]:
        return self._with_run(SAYING(*self._key(), messages, at_most)) if messages and at_most else []

    def _with_run(self, members: list[TaskInstance]) -> list[TaskInstance]:
        """Of their run, an event needs no more than its names."""
        run = DagRun.from_db(
            DEFAULT_DB_ALIAS, ["id", "dag_id", "run_id"], [self.demand.run, self.demand.dag_id, self.run_id]
        )
        for ti in members:
            ti.dag_run = run
        return members

    def _key(self) -> tuple[int, str, int, str]:
        return self.demand.run, self.demand.pool, self.demand.slots, self.demand.task_id


def read_lanes() -> list[Lane]:
    lanes: dict[Demand, Lane] = {}
    for *columns, run_id, version, paused, code, message, priority, since in prepared.values(GROUPS):
        demand = Demand(*columns)
        lane = lanes.setdefault(demand, Lane(demand, run_id, version, bool(paused), priority))
        lane.priority = max(lane.priority, priority)
        lane.reasons[Reason(Why(code), message)] = prepared.instant(since)
    return list(lanes.values())
