import json
from datetime import datetime
from typing import Any

from orchestrator import installation
from orchestrator.actions import dags, triggering
from orchestrator.management.forwarding import ForwardedCommand
from orchestrator.management.shell import actor, dag_ids_matching
from orchestrator.models import Dag, DagFile, DagRun
from windvane.cli.output import confirm, show
from windvane.config import core

BUNDLE = "dags-folder"  # Airflow's name for the DAG folder


class Command(ForwardedCommand):
    pass


def list_dags(output: str) -> None:
    installation.check_database()
    folder = core.dags_folder.get()
    rows = (
        {
            "dag_id": dag.dag_id,
            "fileloc": folder / dag.file,
            "owners": dag.owners.split(", ") if dag.owners else [],
            "is_paused": dag.is_paused,
            "bundle_name": BUNDLE,
            "bundle_version": None,
        }
        for dag in Dag.objects.filter(is_stale=False).order_by("dag_id")
    )
    show(rows, output)


def list_import_errors(output: str) -> None:
    installation.check_database()
    files = DagFile.objects.exclude(error="").order_by("path")
    show(({"bundle_name": BUNDLE, "filepath": file.path, "error": file.error} for file in files), output)
    if files:
        raise SystemExit(1)


def pause(dag_id: str, as_regex: bool, yes: bool, output: str, *, paused: bool = True) -> None:
    installation.check_database()
    dag_ids = dag_ids_matching(dag_id) if as_regex else [dag_id]
    if as_regex and not yes:
        confirm(f"{'Pause' if paused else 'Unpause'} {', '.join(dag_ids)}?")
    changed = [dags.set_paused(each, paused, actor=actor()) for each in dag_ids]
    show(({"dag_id": dag.dag_id, "is_paused": dag.is_paused} for dag in changed), output)


def unpause(dag_id: str, as_regex: bool, yes: bool, output: str) -> None:
    pause(dag_id, as_regex, yes, output, paused=False)


def trigger(
    dag_id: str,
    conf: dict[str, Any] | None,
    run_id: str | None,
    logical_date: datetime | None,
    keep_microseconds: bool,
    output: str,
) -> None:
    installation.check_database()
    if logical_date and not keep_microseconds:
        logical_date = logical_date.replace(microsecond=0)
    run = triggering.trigger(dag_id, actor=actor(), run_id=run_id, logical_date=logical_date, conf=conf)
    show([_run_row(run)], output)


def _run_row(run: DagRun) -> dict[str, Any]:
    return {
        "conf": json.loads(run.conf),
        "dag_id": run.dag_id,
        "dag_run_id": run.run_id,
        "data_interval_start": run.data_interval_start,
        "data_interval_end": run.data_interval_end,
        "end_date": run.end_date,
        "last_scheduling_decision": None,
        "logical_date": run.logical_date,
        "run_type": run.run_type,
        "start_date": run.start_date,
        "state": run.state,
        "triggering_user_name": run.triggering_user_name,
    }
