"""Failures as the journal tells of them, and the successes that end them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from django.utils import timezone

from monitoring import paths
from monitoring.alerts import cases
from monitoring.alerts.cases import Finding
from monitoring.alerts.wording import EXCERPT_BYTES, last_lines
from monitoring.insights.fingerprints import Fingerprint, fingerprint
from monitoring.models import Case, Rule
from orchestrator.database import lock, storable
from orchestrator.logs import Log
from orchestrator.models import DagRun, Event, Launch, TaskInstance
from windvane.errors import UnavailableError
from windvane.protocol import Failure
from windvane.rules.reasons import Why
from windvane.states import TaskState

# Whoever marked it knows, and the failure that a DAG fails fast on has its own alert.
NO_FAULT_OF_ITS_OWN = (Why.MARKED, Why.FAIL_FAST)
RUN_FAILURES = {Why.TIMED_OUT: "A run passed its dagrun_timeout", Why.DEADLOCKED: "A run is deadlocked"}
WELL_ENDED = (TaskState.SUCCESS, TaskState.SKIPPED, TaskState.REMOVED)


def read(events: Sequence[Event]) -> None:
    ends = [event for event in events if _is_failure(event) or _is_success(event)]
    rules = list(Rule.objects.filter(is_enabled=True, condition=Rule.Condition.FAILURE)) if ends else []
    if not rules:
        return
    lock("alerts")
    failed_dags = {event.dag_id for event in ends if _is_failure(event)}
    watched = {
        rule: set(rule.chosen_dags().filter(pk__in=failed_dags).values_list("pk", flat=True))
        for rule in rules
    }
    for are_failures, stretch in groupby(ends, _is_failure):
        if are_failures:
            _note_failures(list(stretch), watched)
        else:
            _note_successes(list(stretch))


def forget_what_is_gone(rule: Rule) -> None:
    """A task that has left its DAG, or a DAG that has left the rule, will bring no success."""
    failing = list(cases.open_cases().filter(alert__rule=rule))
    dags = rule.chosen_dags().filter(is_stale=False).in_bulk({case.dag_id for case in failing})

    def is_gone(case: Case) -> bool:
        return case.dag_id not in dags or bool(
            case.task_id and case.task_id not in dags[case.dag_id].graph.tasks
        )

    cases.end(filter(is_gone, failing), timezone.now())


def _is_failure(event: Event) -> bool:
    if event.new_state != TaskState.FAILED or event.old_state == TaskState.FAILED:
        return False
    return event.code in RUN_FAILURES if event.kind == "run" else event.code not in NO_FAULT_OF_ITS_OWN


def _is_success(event: Event) -> bool:
    return event.old_state != event.new_state and event.new_state in (TaskState.SUCCESS, TaskState.SKIPPED)


def _note_failures(events: list[Event], watched: dict[Rule, set[str]]) -> None:
    by_task = defaultdict(list)
    for event in events:
        by_task[event.dag_id, event.run_id, event.task_id].append(event)
    for (dag_id, run_id, task_id), failures in by_task.items():
        rules = [rule for rule, dag_ids in watched.items() if dag_id in dag_ids]
        run = DagRun.objects.filter(dag_id=dag_id, run_id=run_id).defer("conf").first() if rules else None
        if run is None:
            continue
        for finding, count in _of_task(run, failures) if task_id else [(_of_run(failures[-1]), 1)]:
            for rule in rules:
                _add(rule, finding, run, task_id, count)


def _of_run(event: Event) -> Finding:
    path, title = paths.run(event.dag_id, event.run_id), RUN_FAILURES[Why(event.code)]
    return Finding(event.dag_id, event.message, path, event.dag_id, title=title, cause_key=event.code)


def _of_task(run: DagRun, events: list[Event]) -> list[tuple[Finding, int]]:
    """For each cause among a task's instances, the latest failure and how many there were."""
    task_id, indexes = events[0].task_id, {event.map_index for event in events}
    launches = Launch.objects.filter(
        kind=Launch.Kind.TASK,
        task_instance__in=run.task_instances.filter(task_id=task_id, map_index__in=indexes),
        outcome=TaskState.FAILED,
    ).values_list("task_instance__map_index", "try_number", "failure_json")
    stored = {(index, number): Launch(failure_json=text).failure for index, number, text in launches}
    by_cause = defaultdict(list)
    for event in events:
        # A task that a trigger or the scheduler failed has no launch to say more.
        failure = stored.get((event.map_index, event.try_number))
        by_cause[fingerprint(failure or Failure(kind="exception", message=event.message))].append(event)
    return [(_finding(run, alike[-1], cause), len(alike)) for cause, alike in by_cause.items()]


def _finding(run: DagRun, event: Event, cause: Fingerprint) -> Finding:
    ti = TaskInstance(dag_run=run, dag_id=run.dag_id, task_id=event.task_id, map_index=event.map_index)
    log = ""
    with suppress(OSError, UnavailableError):  # the notice matters more than its excerpt
        log = Log.of_try(ti, event.try_number).read(-EXCERPT_BYTES).text
    return Finding(
        subject=f"{run.dag_id} / {event.task_id}",
        cause=event.message,
        path=f"{ti.get_absolute_url()}?try_number={event.try_number}",
        dag_id=run.dag_id,
        excerpt=storable(last_lines(log)),
        title=storable(cause.title),
        cause_key=cause.key,
    )


def _add(rule: Rule, finding: Finding, run: DagRun, task_id: str, count: int) -> None:
    now = timezone.now()
    alert = cases.alert_for(rule, finding, now)
    known = cases.current_cases(rule, now).filter(alert=alert, subject=finding.subject)
    case = known.first() or cases.case_of(alert, finding, now)
    cases.renew(case, finding)
    case.task_id, case.failures = task_id, case.failures + count
    case.run_after = max(run.run_after, case.run_after or run.run_after)
    case.save()


def _note_successes(events: list[Event]) -> None:
    failing = cases.open_cases().filter(run_after__isnull=False, dag_id__in={each.dag_id for each in events})
    subjects = set(failing.values_list("dag_id", "task_id"))
    hopeful = {(e.dag_id, e.task_id, e.run_id) for e in events if (e.dag_id, e.task_id) in subjects}
    for dag_id, task_id, run_id in hopeful:
        run = DagRun.objects.filter(dag_id=dag_id, run_id=run_id).defer("conf").first()
        if run and (not task_id or _has_succeeded(run, task_id)):
            mended = failing.filter(dag_id=dag_id, task_id=task_id, run_after__lte=run.run_after)
            mended.update(ended_at=timezone.now())


def _has_succeeded(run: DagRun, task_id: str) -> bool:
    """All instances of a mapped task count. One that was only skipped has proved nothing."""
    states = set(run.task_instances.filter(task_id=task_id).values_list("state", flat=True).distinct())
    return TaskState.SUCCESS in states and states.issubset(WELL_ENDED)
