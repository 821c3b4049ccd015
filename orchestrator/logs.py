"""The log store: one file for each try, in a folder that all API servers share."""

import hashlib
import os
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from orchestrator.models import DagRun, Launch, TaskInstance
from windvane import limits
from windvane.config import servers

LONGEST_NAME = 200  # bytes; file systems take 255


class Excerpt(NamedTuple):
    text: str
    start: int  # offsets in bytes
    end: int
    size: int


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of_try(cls, ti: TaskInstance, try_number: int) -> "Log":
        folder = _run_folder(ti.dag_run) / _name("task_id", ti.task_id)
        if ti.map_index >= 0:
            folder /= f"map_index={ti.map_index}"
        return cls(folder / f"attempt={try_number}.log")

    @classmethod
    def of_run(cls, run: DagRun) -> "Log":
        """What the DAG's own callbacks wrote."""
        return cls(_run_folder(run) / "callbacks.log")

    @classmethod
    def of_launch(cls, launch: Launch) -> "Log":
        if launch.dag_run is None:
            return cls(root() / "connection_tests" / f"{launch.pk}.log")
        if launch.kind == Launch.Kind.DAG_CALLBACK or launch.task_instance is None:
            return cls.of_run(launch.dag_run)
        return cls.of_try(launch.task_instance, launch.try_number)

    def size(self) -> int:
        try:
            return self.path.stat().st_size
        except FileNotFoundError:
            return 0

    def write(self, offset: int, text: str) -> None:
        """Writing the same chunk again changes nothing."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.seek(offset)
            file.write(text.encode())

    def read(self, start: int = 0, at_most: int = limits.MIB) -> Excerpt:
        """Whole lines where there are any. A negative start counts from the end."""
        size = self.size()
        if not size:
            return Excerpt("", 0, 0, 0)
        with self.path.open("rb") as file:
            offset = file.seek(min(start, size) if start >= 0 else max(size + start, 0))
            data = file.read(at_most)
        if start < 0 < offset:
            cut = data.find(b"\n", 0, -1) + 1
            offset, data = offset + cut, data[cut:]
        if offset + len(data) < size:
            data = data[: data.rfind(b"\n") + 1] or data
        return Excerpt(data.decode(errors="replace"), offset, offset + len(data), size)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


def discard_run_logs(run: DagRun) -> None:
    shutil.rmtree(_run_folder(run), ignore_errors=True)


def discard_dag_logs(dag_id: str) -> None:
    shutil.rmtree(root() / _name("dag_id", dag_id), ignore_errors=True)


@cache
def root() -> Path:
    # A folder of our own, so that Airflow's logs in the same home are never touched.
    return servers.base_log_folder.get() / "windvane"


def _run_folder(run: DagRun) -> Path:
    return root() / _name("dag_id", run.dag_id) / _name("run_id", run.run_id)


def _name(key: str, value: str) -> str:
    name = f"{key}={quote(value, safe=':+')}"
    if len(name) > LONGEST_NAME:
        return f"{name[:LONGEST_NAME]}~{hashlib.sha256(value.encode()).hexdigest()[:16]}"
    return name
