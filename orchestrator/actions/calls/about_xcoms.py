"""XComs."""

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from orchestrator.actions.calls.answering import answer
from orchestrator.actions.finding import find_run
from orchestrator.actions.xcoms import store_xcoms
from orchestrator.database import storable
from orchestrator.models import Launch, XCom
from windvane import calls
from windvane.errors import InvalidError


@answer.register
def _get_xcoms(call: calls.GetXComs, launch: Launch | None = None) -> list[calls.XComInfo]:
    found = XCom.objects.filter(task_instance__dag_run__dag_id=storable(call.dag_id))
    if call.key is not None:
        found = found.filter(key=storable(call.key))
    if call.task_ids is not None:
        found = found.filter(task_instance__task_id__in=map(storable, call.task_ids))
    if call.map_indexes is not None:
        found = found.filter(task_instance__map_index__in=call.map_indexes)
    own = launch.dag_run if launch and launch.dag_run and launch.dag_run.run_id == call.run_id else None
    if call.include_prior_dates and (date := (own or find_run(call.dag_id, call.run_id)).logical_date):
        same_task = found.filter(
            task_instance__task_id=OuterRef("task_instance__task_id"),
            task_instance__dag_run__logical_date__lte=date,
        )
        latest = same_task.order_by("-task_instance__dag_run__logical_date").values("task_instance__dag_run")
        found = found.filter(task_instance__dag_run=Subquery(latest[:1]))
    else:
        found = found.filter(task_instance__dag_run__run_id=storable(call.run_id))
    found = (
        found.order_by("task_instance__map_index")[slice(*call.window)]
        if call.window
        else found.order_by("-timestamp")
    )
    rows = found.values_list("task_instance__task_id", "task_instance__map_index", "value")
    return [calls.XComInfo(task_id=task_id, map_index=index, value=value) for task_id, index, value in rows]


@answer.register
def _count_xcoms(call: calls.CountXComs, launch: Launch | None = None) -> int:
    members = find_run(call.dag_id, call.run_id).task_instances.filter(task_id=storable(call.task_id))
    return XCom.objects.filter(task_instance__in=members, key=storable(call.key)).count()


@answer.register
def _set_xcom(call: calls.SetXCom, launch: Launch | None = None) -> None:
    if launch is None or launch.task_instance is None:
        raise InvalidError("Only a task can push an XCom. Move the call into one.")
    store_xcoms(launch.task_instance, {call.key: call.value}, timezone.now())
