"""`dag.test()`, with the arguments of both dialects."""

import json
import os
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from windvane.errors import InvalidError
from windvane.rehearsal.running import Rehearsal, restoring_environment
from windvane.rehearsal.stage import staged
from windvane.sdk import lookup, timezone
from windvane.sdk.definitions.dag import DAG
from windvane.sdk.definitions.unset import NOTSET
from windvane.sdk.execution.dag_run import DagRun


def rehearse(
    dag: DAG,
    run_after: datetime | None = None,
    logical_date: Any = NOTSET,
    run_conf: Mapping[str, Any] | None = None,
    conn_file_path: str | Path | None = None,
    variable_file_path: str | Path | None = None,
    use_executor: bool = False,  # the tasks run here either way
    mark_success_pattern: re.Pattern[str] | str | None = None,
    execution_date: datetime | None = None,
) -> DagRun:
    now = datetime.now(UTC)
    start = timezone.coerce_datetime(run_after or now)
    if logical_date is NOTSET:
        logical_date = execution_date or start
    rehearsal = Rehearsal(
        dag=dag,
        logical_date=timezone.coerce_datetime(logical_date),
        run_after=min(start, now),
        conf=run_conf,
        mark_success=mark_success_pattern,
    )
    with restoring_environment(), staged() as stage:
        _export(conn_file_path, lookup.connection_name)
        _export(variable_file_path, lookup.variable_name)
        return rehearsal.perform(stage)


def _export(file: str | Path | None, variable_for: Callable[[str], str]) -> None:
    if file is None:
        return
    try:
        entries = yaml.safe_load(Path(file).read_bytes()) or {}  # which reads JSON too
    except (OSError, yaml.YAMLError) as error:
        raise InvalidError(f"{file} cannot be read as YAML or JSON: {error}") from None
    if not isinstance(entries, dict):
        raise InvalidError(f"{file} must be YAML or JSON that maps each name to its value.")
    for name, value in entries.items():
        os.environ[variable_for(str(name))] = (
            value if isinstance(value, str) else json.dumps(value, default=str)
        )
