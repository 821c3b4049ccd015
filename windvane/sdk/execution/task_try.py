"""One try of a task, from its context to its callbacks."""

import json
import os
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, NoReturn

from windvane.config import core
from windvane.errors import WindvaneError
from windvane.protocol import Result
from windvane.sdk.definitions.operator import BaseOperator
from windvane.sdk.exceptions import AirflowSkipException, AirflowTaskTimeout, DownstreamTasksSkipped
from windvane.sdk.execution import callbacks, xcom
from windvane.sdk.execution.context import Context, set_current_context
from windvane.sdk.execution.environment import context_to_airflow_vars
from windvane.sdk.execution.failures import failed
from windvane.sdk.execution.interruptions import stoppable, timeout
from windvane.sdk.execution.params import validate_params
from windvane.sdk.execution.task_instance import TaskInstance
from windvane.sdk.execution.task_log import log
from windvane.sdk.execution.tracebacks import users_traceback
from windvane.sdk.host import current_host
from windvane.sdk.plugins.listeners import notify
from windvane.spec import JsonText
from windvane.states import TaskState


def try_task(ti: TaskInstance, listeners: Sequence[Any] = ()) -> Result:
    context = ti.get_template_context()
    log.info(
        "Starting %s.%s in run %s, try %s of %s",
        ti.dag_id,
        ti.task_id,
        ti.run_id,
        ti.try_number,
        max(ti.try_number, ti.max_tries + 1),
    )
    notify(listeners, "on_starting", component=ti)
    notify(listeners, "on_task_instance_running", previous_state=TaskState.QUEUED, task_instance=ti)
    result = _attempt(ti, context)
    if (listeners or callbacks.awaits_outcome(ti.task)) and _settle(ti, context, result):
        ending = {"previous_state": TaskState.RUNNING, "task_instance": ti, "error": context.get("exception")}
        notify(listeners, f"on_task_instance_{result.outcome}", **ending)
    notify(listeners, "before_stopping", component=ti)
    return result


def _attempt(ti: TaskInstance, context: Context) -> Result:
    pid = os.getpid()
    try:
        with set_current_context(context), stoppable(partial(_kill, ti.task)):
            _prepare(ti, context)
            returned = _execute_with_hooks(ti.task, context)
            result = Result(outcome="success", xcoms=_xcoms_of(ti, returned))
    except AirflowSkipException as reason:
        log.info("The task skipped itself: %s", str(reason) or "it gave no reason")
        result = Result(outcome="skipped")
    except DownstreamTasksSkipped as request:
        ti.skip_downstream(task if isinstance(task, str) else task[0] for task in request.tasks)
        result = Result(outcome="success")
    except BaseException as error:
        if os.getpid() != pid:
            _end_fork(error)
        context["exception"] = error
        return failed(error)
    if os.getpid() != pid:
        _end_fork(SystemExit())
    return _with_skipping(result, ti)


def _prepare(ti: TaskInstance, context: Context) -> None:
    validate_params(ti.task.params, context["params"])
    os.environ.update(context_to_airflow_vars(context, in_env_var_format=True))
    ti.task.resolve_template_files()
    ti.render_templates(context)


def _execute_with_hooks(task: BaseOperator, context: Context) -> Any:
    if task._pre_execute_hook:
        task._pre_execute_hook(context)
    task.pre_execute(context)
    callbacks.run(task, "execute", context)
    returned = _execute(task, context)
    if task._post_execute_hook:
        task._post_execute_hook(context, returned)
    task.post_execute(context, returned)
    return returned


def _execute(task: BaseOperator, context: Context) -> Any:
    limit = task.execution_timeout
    try:
        if not limit:
            return task.execute(context=context)
        with timeout(limit.total_seconds(), f"The task ran past its execution_timeout of {limit}."):
            return task.execute(context=context)
    except AirflowTaskTimeout:
        _kill(task)
        raise
    except SystemExit as request:
        if request.code or core.dialect.get() == "3":  # Airflow 2 takes a clean exit for a success.
            raise
        return None


def _kill(task: BaseOperator) -> None:
    try:
        task.on_kill()
    except Exception:
        log.exception("The task's on_kill failed")


def _xcoms_of(ti: TaskInstance, returned: Any) -> dict[str, JsonText]:
    # In Airflow 3, a task that skips others ends there, before it can return anything.
    cut_short = ti.skipping and ti.skipping.task_ids and core.dialect.get() == "3"
    if cut_short or not ti.task.do_xcom_push:
        return {}
    return xcom.encode_returned(ti, returned, multiple_outputs=ti.task.multiple_outputs)


def _with_skipping(result: Result, ti: TaskInstance) -> Result:
    if ti.skipping is None:
        return result
    xcoms = result.xcoms | {xcom.XCOM_SKIPMIXIN_KEY: json.dumps(ti.skipping.choice)}
    return Result(outcome=result.outcome, xcoms=xcoms, skip=tuple(sorted(ti.skipping.task_ids)))


def _end_fork(error: BaseException) -> NoReturn:
    """End a process that the task forked and that strayed back here: only the task has a result."""
    code = (error.code or 0) if isinstance(error, SystemExit) else users_traceback(error)
    if not isinstance(code, int):
        print(code, file=sys.stderr, flush=True)
    sys.stdout.flush()
    os._exit(code if isinstance(code, int) else 1)


def _settle(ti: TaskInstance, context: Context, result: Result) -> bool:
    """Commit the result and run the callback that is due. False if the result came too late."""
    try:
        receipt = current_host().settle(result)
    except WindvaneError as refusal:
        log.warning("No callback runs here, because the result was not accepted: %s", refusal)
        return False
    ti.state, ti.end_date = receipt.state or ti.state, datetime.now(UTC)
    if receipt.callback:
        callbacks.run(ti.task, receipt.callback, context)
    return True
