"""Keeping the DAGs in step with what their files define."""

import hashlib
from collections.abc import Collection, Iterable
from typing import Any

import msgspec
from django.db import DataError
from django.db.models import Max

from orchestrator.actions import assets, roles, watchers
from orchestrator.database import atomically, lock, storable
from orchestrator.journal import Changes
from orchestrator.models import Dag, DagFile, DagTag, DagVersion
from windvane.config import servers
from windvane.errors import InvalidError
from windvane.spec import DagSpec, ParsedFile

ACTOR = "dag-processor"


def record_parse(path: str, source: str, parsed: ParsedFile, *, seconds: float) -> None:
    try:
        _record(storable(path), storable(source), parsed, seconds)
    except InvalidError as error:
        _record(storable(path), "", ParsedFile(error=f"{path}: {error}"), seconds)
    except DataError as error:
        refusal = f"{path}: the database refused a value in this file ({error}). Shorten or remove it."
        _record(storable(path), "", ParsedFile(error=refusal), seconds)


@atomically
def forget_files(present: Collection[str]) -> None:
    """Every other file is gone. Its DAGs keep their history, and get no more runs."""
    lock("registry")
    gone = set(DagFile.objects.values_list("path", flat=True)) - set(map(storable, present))
    with Changes(ACTOR) as changes:
        for path in sorted(gone):
            changes.record("deleted", f"{path} is no longer a DAG file.", kind="file")
        _retire(changes, Dag.objects.select_for_update(no_key=True).filter(file__in=gone), broken=False)
        DagFile.objects.filter(path__in=gone).delete()


@atomically
def request_parse(file: DagFile, *, actor: str) -> None:
    DagFile.objects.filter(pk=file.pk).update(is_requested=True)
    with Changes(actor) as changes:
        changes.record("parse_requested", f"A parse of {file.path} was asked for.", kind="file")


def take_requests() -> list[str]:
    if paths := list(DagFile.objects.filter(is_requested=True).values_list("path", flat=True)):
        DagFile.objects.filter(path__in=paths).update(is_requested=False)
    return paths


@atomically
def _record(path: str, source: str, parsed: ParsedFile, seconds: float) -> None:
    lock("registry")
    ids = [spec.dag_id for spec in parsed.dags]
    concerned = Dag.objects.filter(file=path) | Dag.objects.filter(pk__in=ids)
    known = {dag.dag_id: dag for dag in concerned.select_for_update(no_key=True).order_by("pk")}
    errors = [parsed.error] if parsed.error else []
    with Changes(ACTOR) as changes:
        for spec in parsed.dags:
            dag = known.pop(spec.dag_id, None)
            if dag and dag.file != path and not (dag.is_stale or dag.has_import_errors):
                errors.append(
                    f"{path}: {dag.file} already defines DAG {spec.dag_id!r}. Rename one of the two."
                )
            else:
                _register(changes, dag, spec, source, file=path, libraries=" ".join(parsed.libraries))
        _retire(changes, known.values(), broken=parsed.error is not None)
        _record_file(changes, path, storable("\n".join(errors)), seconds)


def _register(changes: Changes, dag: Dag | None, spec: DagSpec, source: str, **origin: str) -> None:
    text = msgspec.json.encode(spec)
    digest = hashlib.blake2b(text + source.encode(), digest_size=16).hexdigest()
    columns = {**origin, "is_stale": False, "has_import_errors": False, "version_id": digest}
    if dag and all(getattr(dag, name) == value for name, value in columns.items()):
        return
    if dag is None:
        paused = spec.is_paused_upon_creation
        paused = servers.dags_are_paused_at_creation.get() if paused is None else paused
        dag = Dag.objects.create(dag_id=spec.dag_id, is_paused=paused, **columns)
    elif dag.graph.spec.schedule != spec.schedule:
        changes.set(dag, next_run_after=None, next_interval_start=None, next_interval_end=None)
    if not (number := dag.versions.filter(pk=digest).values_list("number", flat=True).first()):
        number = (dag.versions.aggregate(last=Max("number"))["last"] or 0) + 1
        DagVersion.objects.create(
            digest=digest, dag=dag, number=number, spec=text.decode(), source=source, created_at=changes.now
        )
    changes.set(dag, **columns, **_copied_columns(spec))
    dag.tags.all().delete()
    DagTag.objects.bulk_create(DagTag(dag=dag, name=name) for name in set(map(storable, spec.tags)))
    assets.declare(changes, dag, spec)
    roles.declare_grants(changes, dag.dag_id, spec.grants)
    if watchers.is_concerned(dag):
        watchers.refresh(changes)
    changes.record("version", f"Version {number} was loaded from {origin['file']}.", **dag.subject())
    changes.nudge_dag(dag.dag_id)


def _copied_columns(spec: DagSpec) -> dict[str, Any]:
    columns = {
        "display_name": spec.display_name,
        "description": spec.description,
        "owners": ", ".join(sorted({task.owner for task in spec.tasks})),
        "schedule": spec.schedule.summary,
    }
    return {name: storable(text or "") for name, text in columns.items()}


def _retire(changes: Changes, dags: Iterable[Dag], *, broken: bool) -> None:
    """A DAG whose file is broken may well come back, so it stays in sight."""
    for dag in dags:
        if dag.is_stale or (broken and dag.has_import_errors):
            continue
        changes.set(dag, is_stale=not broken, has_import_errors=broken)
        if broken:
            changes.record("import_error", f"{dag.file} no longer loads.", **dag.subject())
        else:
            changes.record("removed", f"{dag.file} no longer defines the DAG.", **dag.subject())
            dag.asset_links.all().delete()
            if watchers.is_concerned(dag):
                watchers.refresh(changes)
        changes.nudge_dag(dag.dag_id)


def _record_file(changes: Changes, path: str, error: str, seconds: float) -> None:
    file = DagFile.objects.filter(path=path).first() or DagFile(path=path)
    if error != file.error:
        code, news = ("import_error", "does not load") if error else ("loaded", "loads again")
        changes.record(code, f"{path} {news}.", kind="file")
    file.error_since = (file.error_since or changes.now) if error else None
    file.error, file.parsed_at, file.parse_seconds = error, changes.now, seconds
    parsed = ["error", "error_since", "parsed_at", "parse_seconds"]  # a request may have come meanwhile
    file.save(update_fields=parsed if file.pk else None)
