"""Files each failed try under its fingerprint, as the journal tells of it."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from monitoring.insights.fingerprints import fingerprint, place
from monitoring.models import FailedTry, FailureTally, SchedulerShift
from orchestrator.database import storable
from orchestrator.models import Event, Launch, TaskInstance
from windvane.protocol import Failure
from windvane.rules.reasons import Why
from windvane.rules.retries import CAUSE_LENGTH
from windvane.states import TaskState

REMEMBERED = timedelta(days=400)
# A task that someone marks, or that is stopped because another failed, has no cause of its own.
OWN_CAUSES = (Why.FAILED, Why.RETRY_DELAY, Why.MAPPING)


def record_failures(events: Sequence[Event]) -> None:
    if not (failed := list(filter(_is_failure, events))):
        return
    instances = _instances(failed)
    launches = _failed_launches(list(instances.values()), {event.try_number for event in failed})
    tallies: dict[tuple[str, str, str], FailureTally] = {}
    tries = []
    for event in failed:
        if (ti := instances.get((event.dag_id, event.run_id, event.task_id, event.map_index))) is None:
            continue  # its run has been deleted
        launch, version = launches.get((ti.pk, event.try_number)), ti.dag_run.version.number
        failure = (launch and launch.failure) or _failure_told_by(event)
        key, title = fingerprint(failure)
        if (tally := tallies.get((ti.dag_id, ti.task_id, key))) is None:
            first = {"kind": failure.kind, "title": storable(title), "first_version": version}
            tally = tallies[ti.dag_id, ti.task_id, key] = FailureTally.objects.get_or_create(
                {**first, "first_seen": event.at, "last_seen": event.at},
                dag_id=ti.dag_id,
                task_id=ti.task_id,
                fingerprint=key,
            )[0]
        tally.count, tally.last_seen = tally.count + 1, max(tally.last_seen, event.at)
        tries.append(
            FailedTry(
                tally=tally,
                task_instance=ti,
                launch=launch,
                try_number=event.try_number,
                version=version,
                at=event.at,
                message=storable(failure.message[:CAUSE_LENGTH]),
                place=storable(str(place(failure) or "")[-CAUSE_LENGTH:]),
            )
        )
    FailureTally.objects.bulk_update(tallies.values(), ["count", "last_seen"])
    FailedTry.objects.bulk_create(tries)


def forget_the_distant_past() -> None:
    long_ago = timezone.now() - REMEMBERED
    FailureTally.objects.filter(last_seen__lt=long_ago).delete()
    SchedulerShift.objects.filter(seen_at__lt=long_ago).delete()


def _is_failure(event: Event) -> bool:
    has_failed = event.old_state != event.new_state in (TaskState.FAILED, TaskState.UP_FOR_RETRY)
    return event.kind == "task" and has_failed and event.code in OWN_CAUSES


def _instances(events: Sequence[Event]) -> dict[tuple[str, str, str, int], TaskInstance]:
    rows = TaskInstance.objects.filter(
        dag_run__dag_id__in={event.dag_id for event in events},
        dag_run__run_id__in={event.run_id for event in events},
        task_id__in={event.task_id for event in events},
        map_index__in={event.map_index for event in events},
    ).select_related("dag_run__version")
    named = rows.only("dag_id", "task_id", "map_index", "dag_run__run_id", "dag_run__version__number")
    return {(ti.dag_id, ti.dag_run.run_id, ti.task_id, ti.map_index): ti for ti in named}


def _failed_launches(instances: list[TaskInstance], tries: set[int]) -> dict[tuple[int | None, int], Launch]:
    launches = Launch.objects.filter(
        kind=Launch.Kind.TASK,
        task_instance__in=instances,
        try_number__in=tries,
        outcome__in=[TaskState.FAILED, TaskState.UP_FOR_RETRY],
    ).only("task_instance_id", "try_number", "failure_json")
    return {(launch.task_instance_id, launch.try_number): launch for launch in launches}


def _failure_told_by(event: Event) -> Failure:
    """No process of the task was there: its trigger ended it, or its input was too large to map over."""
    after_the_retrys_time = event.message.partition(" UTC. ")[2]
    return Failure(
        kind="exception", message=after_the_retrys_time if event.code == Why.RETRY_DELAY else event.message
    )
