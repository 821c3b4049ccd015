"""Which files in a folder may define DAGs."""

import logging
import os
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from zipfile import is_zipfile

from windvane import limits
from windvane.config import parsing
from windvane.errors import InvalidError
from windvane.parsing.archives import top_modules
from windvane.parsing.ignoring import Rule, is_ignored, read_rules

log = logging.getLogger(__name__)

SUFFIXES = (".py", ".zip")
NEVER_ENTERED = (".git", "__pycache__", ".ipynb_checkpoints", "__MACOSX")  # the last two hold look-alikes


class Stamp(NamedTuple):
    """Differs once a file has been edited or replaced, even by a tool that restores its mtime."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


@dataclass
class Listing:
    dag_files: dict[Path, Stamp] = field(default_factory=dict)  # by the way that they were reached
    modules: set[Path] = field(default_factory=set)  # every Python file that is not ignored, resolved
    folders: set[Path] = field(default_factory=set)  # those that were entered, resolved


def dag_files(folder: Path) -> list[Path]:
    """The files to parse, each as `folder / name`. A folder that does not exist has none."""
    return sorted(list_folder(folder).dag_files)


def list_folder(root: Path, *, safe_mode: bool | None = None) -> Listing:
    """Follow links, but take what several paths lead to only once, by the shortest."""
    listing, syntax = Listing(), parsing.ignore_syntax()
    safe_mode = parsing.safe_mode.get() if safe_mode is None else safe_mode
    above = resolved(root).parents
    waiting: deque[tuple[str, tuple[Rule, ...]]] = deque([("", ())])
    while waiting:
        prefix, rules = waiting.popleft()
        folder = root / prefix
        if (real := resolved(folder)) in listing.folders or real in above:
            continue
        try:
            entries = sorted(os.scandir(folder), key=_precedence)
            rules += read_rules(folder, prefix, syntax)
        except FileNotFoundError:
            continue
        except OSError as error:
            log.warning("Passing over %s: %s cannot be read (%s).", folder, error.filename, error.strerror)
            continue
        listing.folders.add(real)
        for entry in entries:
            name = prefix + entry.name
            if os.path.isdir(entry):  # noqa: PTH112  (the others raise on a link that leads nowhere)
                if entry.name not in NEVER_ENTERED and not is_ignored(f"{name}/", rules):
                    waiting.append((f"{name}/", rules))
            elif name.endswith(SUFFIXES) and not is_ignored(name, rules):
                _add_module(listing, root / name, safe_mode=safe_mode)
    return listing


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve() raises on a loop of links


def _precedence(entry: os.DirEntry[str]) -> tuple[bool, bool, str]:
    """Hidden names go last: git-sync and Kubernetes keep each revision under one, and link to it."""
    return entry.name.startswith("."), entry.is_symlink(), entry.name


def _add_module(listing: Listing, path: Path, *, safe_mode: bool) -> None:
    real, stamp = resolved(path), stamp_of(path)
    if stamp and real not in listing.modules and path.is_file():
        listing.modules.add(real)
        if (path.suffix == ".py" and not safe_mode) or _may_define_dags(path, stamp):
            listing.dag_files[path] = stamp


@lru_cache(maxsize=16_384)
def _may_define_dags(path: Path, _: Stamp) -> bool:
    """A file that cannot be read, or was saved as UTF-16, counts: its import error will say so."""
    try:
        if path.suffix == ".py":
            with path.open("rb") as file:
                return mentions_dags(file.read(limits.DAG_BYTES))
        return any(map(mentions_dags, top_modules(path).values()))
    except (OSError, InvalidError):
        return path.suffix == ".py" or is_zipfile(path)


def mentions_dags(source: bytes) -> bool:
    text = source.replace(b"\0", b"").lower()
    return b"airflow" in text and (b"dag" in text or b"asset" in text)
