"""The answers to what users' code asks. A parser child asks without a launch."""

from functools import singledispatch
from typing import Any

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from orchestrator.actions import resources
from orchestrator.actions.finding import find_run
from orchestrator.actions.xcoms import store_xcoms
from orchestrator.database import atomically, lock, storable
from orchestrator.models import Connection, Launch, Variable, XCom
from windvane import calls
from windvane.errors import InvalidError
from windvane.protocol import RunInfo, TaskInfo


@singledispatch
def answer(call: calls.Call[Any], launch: Launch | None = None) -> Any:
    raise InvalidError(
        f"This server does not know {type(call).__name__}. Upgrade it to the worker's version."
    )


@answer.register
def _get_variable(call: calls.GetVariable, launch: Launch | None = None) -> str | None:
    return Variable.objects.filter(key=storable(call.key)).values_list("value", flat=True).first()


@answer.register
@atomically
def _set_variable(call: calls.SetVariable, launch: Launch | None = None) -> None:
    lock(f"variable.{storable(call.key)}")
    variable = Variable.objects.filter(key=storable(call.key)).first() or Variable(key=call.key)
    wanted = (call.value, variable.description if call.description is None else call.description)
    if variable.pk is None or (variable.value, variable.description) != wanted:
        variable.value, variable.description = wanted
        resources.save(variable, actor=_actor(launch))


@answer.register
def _delete_variable(call: calls.DeleteVariable, launch: Launch | None = None) -> None:
    if variable := Variable.objects.filter(key=storable(call.key)).defer("value").first():
        resources.delete(variable, actor=_actor(launch))


@answer.register
def _get_connection(call: calls.GetConnection, launch: Launch | None = None) -> calls.ConnectionInfo | None:
    connection = Connection.objects.filter(conn_id=storable(call.conn_id)).first()
    return connection.info() if connection else None


@answer.register
def _get_xcoms(call: calls.GetXComs, launch: Launch | None = None) -> list[calls.XComInfo]:
    found = XCom.objects.filter(key=storable(call.key), task_instance__dag_run__dag_id=storable(call.dag_id))
    if call.task_ids is not None:
        found = found.filter(task_instance__task_id__in=map(storable, call.task_ids))
    if call.map_indexes is not None:
        found = found.filter(task_instance__map_index__in=call.map_indexes)
    if call.include_prior_dates and (date := find_run(call.dag_id, call.run_id).logical_date):
        same_task = found.filter(
            task_instance__task_id=OuterRef("task_instance__task_id"),
            task_instance__dag_run__logical_date__lte=date,
        )
        latest = same_task.order_by("-task_instance__dag_run__logical_date").values("task_instance__dag_run")
        found = found.filter(task_instance__dag_run=Subquery(latest[:1]))
    else:
        found = found.filter(task_instance__dag_run__run_id=storable(call.run_id))
    rows = found.order_by("-timestamp").values_list(
        "task_instance__task_id", "task_instance__map_index", "value"
    )
    return [calls.XComInfo(task_id=task_id, map_index=index, value=value) for task_id, index, value in rows]


@answer.register
def _set_xcom(call: calls.SetXCom, launch: Launch | None = None) -> None:
    if launch is None or launch.task_instance is None:
        raise InvalidError("Only a task can push an XCom. Move the call into one.")
    store_xcoms(launch.task_instance, {call.key: call.value}, timezone.now())


@answer.register
def _get_previous_run(call: calls.GetPreviousRun, launch: Launch | None = None) -> RunInfo | None:
    earlier = find_run(call.dag_id, call.run_id).earlier_runs()
    run = (earlier.filter(state=storable(call.state)) if call.state else earlier).first()
    return run.info() if run else None


@answer.register
def _get_task_instances(call: calls.GetTaskInstances, launch: Launch | None = None) -> list[TaskInfo]:
    members = find_run(call.dag_id, call.run_id).task_instances.order_by("pk")
    if call.task_ids is not None:
        members = members.filter(task_id__in=map(storable, call.task_ids))
    return [ti.info() for ti in members]


def _actor(launch: Launch | None) -> str:
    return "dag-processor" if launch is None else str(launch.task_instance or launch.dag_run)
