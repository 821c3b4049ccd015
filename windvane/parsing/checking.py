"""Parses a folder once, with no database, and says what would come of each file."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from windvane.calls import Call, DeleteVariable, GetConnection, GetVariable, GetVariableKeys, SetVariable
from windvane.errors import InvalidError
from windvane.parsing.parse import Parse
from windvane.sdk import lookup
from windvane.sdk.providers import install_command
from windvane.worker.children.nursery import Nursery

MOST_AT_ONCE = 16


@dataclass
class Finding:
    path: Path
    dags: list[str]
    error: str | None
    warnings: list[str]
    missing_providers: tuple[str, ...]


class FileCheck:
    """Stands in for an installation that has no Variables or Connections, and notes what it was asked."""

    def __init__(self, path: Path) -> None:
        self.parse = Parse(path, self._answer)
        self._variables: dict[str, str] = {}
        self._remarks: list[str] = []

    def run(self, nursery: Nursery) -> Finding:
        parsed = self.parse.run(nursery)
        warnings = [*parsed.warnings, *dict.fromkeys(self._remarks)]
        if missing := parsed.missing_providers:
            warnings.insert(0, f"It imports providers that are missing. Run: {install_command(*missing)}")
        return Finding(self.parse.path, [dag.dag_id for dag in parsed.dags], parsed.error, warnings, missing)

    def _answer(self, call: Call[Any]) -> object:
        match call:
            case GetVariable() if call.key in self._variables:
                return self._variables[call.key]
            case GetVariable():
                self._note(f"Variable {call.key!r}", lookup.variable_name(call.key))
            case GetVariableKeys():
                return sorted(key for key in self._variables if key.startswith(call.prefix))
            case GetConnection():
                self._note(f"Connection {call.conn_id!r}", lookup.connection_name(call.conn_id))
            case SetVariable():
                self._variables[call.key] = call.value
            case DeleteVariable():
                self._variables.pop(call.key, None)
            case _:
                raise InvalidError("This check has no database to ask. Move the call into a task.")
        return None

    def _note(self, thing: str, variable: str) -> None:
        self._remarks.append(f"It reads {thing} as it loads. This check has no database: set {variable}.")


def check_files(paths: Sequence[Path], on_progress: Callable[[], object]) -> list[Finding]:
    checks = [FileCheck(path) for path in paths]
    with Nursery() as nursery, ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_AT_ONCE)) as pool:
        futures = [pool.submit(check.run, nursery) for check in checks]
        try:
            for _ in as_completed(futures):
                on_progress()
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            for check in checks:
                check.parse.cancel()
            raise
    findings = [future.result() for future in futures]
    _refuse_duplicates(findings)
    return findings


def _refuse_duplicates(findings: Sequence[Finding]) -> None:
    homes: dict[str, Path] = {}
    for finding in findings:
        if taken := next((dag_id for dag_id in finding.dags if dag_id in homes), None):
            finding.error = (
                f"{finding.path}: {homes[taken]} also defines the DAG {taken!r}. Rename one of them."
            )
        finding.dags = [dag_id for dag_id in finding.dags if dag_id not in homes]
        homes.update(dict.fromkeys(finding.dags, finding.path))
