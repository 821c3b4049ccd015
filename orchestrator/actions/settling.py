"""The two steps that end a launch: its result is settled, and later its processes are gone."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import msgspec

from orchestrator.actions import callbacks, instances
from orchestrator.actions.locking import lock_run
from orchestrator.actions.xcoms import store_xcoms
from orchestrator.journal import Changes, statements
from orchestrator.models import AT_ONCE, Launch, TaskInstance
from windvane.config import servers
from windvane.protocol import Exit, Result
from windvane.rules import retries
from windvane.rules.reasons import Reason, Why, instant
from windvane.spec import TaskSpec
from windvane.states import FINISHED_STATES, TaskState

COLUMNS = tuple(field.attname for field in Launch._meta.fields)


@contextmanager
def saving(launch: Launch) -> Iterator[None]:
    """Write the columns of a locked launch that the block changes."""
    before = [getattr(launch, name) for name in COLUMNS]
    yield
    changed = {
        name: new for name, old in zip(COLUMNS, before, strict=True) if (new := getattr(launch, name)) != old
    }
    if changed:
        statements.update(Launch, tuple(changed), ("pk",), [(*changed.values(), launch.pk)])


def settle(changes: Changes, launch: Launch, result: Result) -> None:
    if (ti := launch.own_task) is None:
        callbacks.settle(changes, launch, result)
    elif launch.runs_its_task:
        _end_try(changes, launch, ti, result)
    else:
        launch.outcome = Launch.STOPPED


def close(changes: Changes, launch: Launch, exit: Exit) -> None:
    """Give back the slots, and let the next try begin."""
    launch.deadline, launch.ended_at = None, changes.now
    launch.exit_code, launch.cpu_seconds = exit.code, exit.cpu_seconds
    launch.peak_memory_bytes = exit.peak_memory_bytes
    if launch.callback and not exit.ran_callback:
        callbacks.make_up_for(changes, launch)
    if (ti := launch.own_task) and ti.launch_id == launch.pk:
        changes.set(ti, launch_id=None)
        if ti.state == TaskState.RESTARTING:
            instances.start_over(changes, ti, Reason(Why.CLEARED, ti.reason))
        if ti.state not in FINISHED_STATES:
            changes.set(ti, review_at=ti.resume_at or AT_ONCE)
        changes.wake_scheduler()


def _end_try(changes: Changes, launch: Launch, ti: TaskInstance, result: Result) -> None:
    # A clear may have moved the run to a version without this task while it ran.
    task = ti.dag_run.graph.tasks.get(ti.task_id) or TaskSpec(task_id=ti.task_id, operator=ti.operator)
    state = retries.state_after(result, try_number=ti.try_number, max_tries=ti.max_tries)
    launch.outcome, launch.callback = state, retries.callback_due(task, state) or ""
    launch.failure_json = msgspec.json.encode(result.failure).decode() if result.failure else ""
    if result.skip:
        _skip(changes, ti, result.skip)
    if result.xcoms:
        store_xcoms(ti, result.xcoms, changes.now)
    if state == TaskState.UP_FOR_RETRY:
        _await_retry(changes, ti, task, result)
    else:
        changes.move(ti, state, retries.ending_reason(result), end_date=changes.now, review_at=AT_ONCE)
    changes.wake_scheduler()


def _await_retry(changes: Changes, ti: TaskInstance, task: TaskSpec, result: Result) -> None:
    ceiling = servers.max_task_retry_delay.get()
    at = changes.now + retries.retry_delay(task, try_number=ti.try_number, seed=str(ti), ceiling=ceiling)
    message = f"Try {ti.try_number + 1} of {ti.max_tries + 1} starts at {instant(at)}."
    reason = Reason(Why.RETRY_DELAY, f"{message} {retries.ending_reason(result).message}")
    changes.move(ti, TaskState.UP_FOR_RETRY, reason, end_date=changes.now, resume_at=at, review_at=at)


def _skip(changes: Changes, chooser: TaskInstance, task_ids: Collection[str]) -> None:
    lock_run(chooser.dag_run)
    not_begun = chooser.dag_run.task_instances.filter(state__in=[TaskState.NONE, TaskState.SCHEDULED])
    for ti in not_begun.filter(task_id__in=task_ids):
        instances.end(changes, ti, TaskState.SKIPPED, instances.ruled_out_by(chooser.label))
        changes.set(ti, review_at=AT_ONCE)
