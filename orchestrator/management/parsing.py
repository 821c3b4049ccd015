"""Parsing the DAG folder once, for a command that cannot count on a DAG processor."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestrator.parsing.attending import AttendedParse
from orchestrator.parsing.store import Store
from windvane.config import core, parsing
from windvane.errors import NotFoundError, UnavailableError
from windvane.parsing.files import dag_files
from windvane.worker.children.nursery import Nursery


def parse_folder(within: Path | None) -> None:
    folder = core.dags_folder.get()
    if not folder.is_dir():
        raise NotFoundError(f"The DAG folder {folder} is not there. Create it, or set {core.dags_folder}.")
    store, paths = Store(folder), dag_files(folder)
    store.keep_only(paths)
    parses = [AttendedParse(path) for path in paths if path.is_relative_to(within or folder)]
    with Nursery() as nursery, ThreadPoolExecutor(parsing.parsing_processes.get()) as threads:
        try:
            outcomes = threads.map(lambda parse: parse.attempt(nursery, lambda: None), parses)
            for parse, parsed in zip(parses, outcomes, strict=True):
                if not (parsed and store.record(parse, parsed)):
                    raise UnavailableError(f"{parse.path} could not be recorded. Run `windvane doctor`.")
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            for parse in parses:
                parse.cancel()
            raise
