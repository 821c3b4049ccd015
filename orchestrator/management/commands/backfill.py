import sys
import time
from collections import Counter
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from orchestrator import installation
from orchestrator.actions import backfills
from orchestrator.actions.clearing import clear_run
from orchestrator.actions.finding import find_dag
from orchestrator.database import surviving_outages
from orchestrator.management.forwarding import ForwardedCommand
from orchestrator.management.shell import actor
from orchestrator.models import Backfill, Dag, DagRun, Server
from windvane.cli.output import confirm, show
from windvane.errors import InvalidError
from windvane.states import FINISHED_RUN_STATES, RunState

SECONDS_BETWEEN_LOOKS = 1


class Command(ForwardedCommand):
    pass


def create(dag_id: str, dry_run: bool, run_on_latest_version: bool | None, **wanted: Any) -> None:
    installation.check_database()
    dag, request = find_dag(dag_id), backfills.Request(**wanted)
    if run_on_latest_version is False and request.reprocess != Backfill.Reprocess.NONE:
        raise InvalidError("A backfill redoes runs on the latest version. Omit --no-run-on-latest-version.")
    if dry_run:
        _show_steps(backfills.preview(dag, request))
    else:
        _start(dag, request)


def run_and_wait(
    dag_id: str,
    start_date: datetime | None,
    end_date: datetime | None,
    reset_dagruns: bool,
    rerun_failed_tasks: bool,
    dry_run: bool,
    yes: bool,
    _always: bool,
    **wanted: Any,
) -> None:
    installation.check_database()
    dag, first, last = find_dag(dag_id), start_date or end_date, end_date or start_date
    if not (first and last):
        raise InvalidError("A backfill needs a period. Give --start-date, --end-date or both.")
    reprocess = Backfill.Reprocess.COMPLETED if reset_dagruns else Backfill.Reprocess.NONE
    request = backfills.Request(first, last, reprocess, max(dag.graph.spec.max_active_runs, 1), **wanted)
    steps = backfills.preview(dag, request)
    left = [step.existing for step in steps if step.existing and step.action == "leave"]
    retried = [run for run in left if rerun_failed_tasks and run.state == RunState.FAILED]
    if dry_run:
        _show_steps([step._replace(action="clear") if step.existing in retried else step for step in steps])
        return
    if (redone := sum(step.action == "clear" for step in steps)) and not yes:
        confirm(f"Run {redone:,} of the period's {len(steps):,} runs again from the start?")
    _start(dag, request)
    for run in retried:
        clear_run(run, actor=actor(), only_failed=True)
    runs = dag.runs.filter(logical_date__in=[step.plan.logical_date for step in steps])
    _wait_for(runs)
    if failed := runs.filter(state=RunState.FAILED).order_by("logical_date").first():
        raise InvalidError(
            f"Run {failed.run_id!r} failed. {failed.reason} To retry, add --rerun-failed-tasks."
        )


def _start(dag: Dag, request: backfills.Request) -> None:
    backfill = backfills.start(dag, request, actor=actor())
    print(f"Started backfill {backfill.pk}, of {backfill}. Runs: {backfill.runs.count():,}.", flush=True)
    if dag.is_paused:
        print(f"They wait while the DAG is paused. Run: windvane dags unpause {dag.dag_id}", file=sys.stderr)
    if not Server.objects.filter(role=Server.Role.SCHEDULER, expires_at__gt=timezone.now()).exists():
        print("They wait for a scheduler, and none is running. Run: windvane standalone", file=sys.stderr)


def _wait_for(runs: QuerySet[DagRun]) -> None:
    shown = None
    while True:
        with surviving_outages("following the backfill"):
            states = Counter(runs.values_list("state", flat=True))
            if states != shown:
                print(", ".join(f"{count:,} {state}" for state, count in sorted(states.items())), flush=True)
                shown = states
            if states.keys() <= FINISHED_RUN_STATES:
                return
        time.sleep(SECONDS_BETWEEN_LOOKS)


def _show_steps(steps: list[backfills.Step]) -> None:
    rows = (
        {"logical_date": plan.logical_date, "existing_run": run.state if run else "", "action": action}
        for plan, run, action in steps
    )
    show(rows, "table")
