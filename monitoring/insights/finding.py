"""From the ids that a person gave to what they are asking about."""

from django.db.models import Case, When

from monitoring.insights.why import Subject
from orchestrator.actions.finding import find_dag, find_run, find_task_instance
from orchestrator.database import storable
from orchestrator.models import TaskInstance
from windvane.states import FAILED_STATES, UNFINISHED_STATES, TaskState


def find_subject(
    dag_id: str, run_id: str | None = None, task_id: str | None = None, map_index: int | None = None
) -> Subject:
    if run_id is None:
        return find_dag(dag_id)
    return find_run(dag_id, run_id) if task_id is None else find_instance(dag_id, run_id, task_id, map_index)


def find_instance(dag_id: str, run_id: str, task_id: str, map_index: int | None = None) -> TaskInstance:
    """Without an index, a mapped task is spoken for by an instance that waits, or runs, or has failed."""
    if map_index is not None:
        return find_task_instance(dag_id, run_id, task_id, map_index)
    concern = Case(
        When(state__in=UNFINISHED_STATES - {TaskState.RUNNING}, then=0),
        When(state=TaskState.RUNNING, then=1),
        When(state__in=FAILED_STATES, then=2),
        default=3,
    )
    instances = find_run(dag_id, run_id).task_instances.filter(task_id=storable(task_id))
    return instances.order_by(concern, "map_index").first() or find_task_instance(dag_id, run_id, task_id)
