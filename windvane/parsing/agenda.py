"""What is known of each DAG file, and so which are to be parsed next. Times are by the monotonic clock."""

import math
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from windvane.parsing.files import Listing, Stamp, resolved, stamp_of
from windvane.spec import ParsedFile

FILE_CLOCK_LAG = 0.02  # files are stamped by a clock that ticks every few milliseconds


@dataclass
class Entry:
    path: Path
    stamp: Stamp
    edited: bool  # somebody is waiting to see the outcome
    due_at: float = -math.inf
    failed: bool = False
    dag_ids: frozenset[str] = frozenset()
    helpers: dict[Path, Stamp | None] = field(default_factory=dict)

    def hurry(self) -> None:
        self.edited, self.due_at = True, -math.inf


class Agenda:
    def __init__(self, interval: float) -> None:
        self.entries: dict[Path, Entry] = {}
        self.folders: set[Path] = set()  # where an edit could call for a parse
        self._interval = interval
        self._listing: Listing | None = None

    def update(self, listing: Listing) -> set[Path]:
        """Take in a new listing, and return the files whose running parse it makes pointless."""
        before, self._listing = self._listing, listing
        self.folders = listing.folders | {module.parent for module in listing.modules}
        outdated = self.entries.keys() - listing.dag_files.keys()
        for entry in [self.entries.pop(path) for path in outdated]:
            self._offer(entry.dag_ids)
        has_new_modules = before is not None and not listing.modules <= before.modules
        for path, stamp in listing.dag_files.items():
            entry = self.entries.setdefault(path, Entry(path, stamp, edited=before is not None))
            helpers = {helper: stamp_of(helper) for helper in entry.helpers}
            self._cover(helpers)
            if (stamp, helpers) != (entry.stamp, entry.helpers):
                entry.stamp, entry.helpers = stamp, helpers
                entry.hurry()
                outdated.add(path)
            elif entry.failed and has_new_modules:  # one of them may be what it could not import
                entry.due_at = -math.inf
        return outdated

    def due(self, now: float) -> list[Entry]:
        """Edited files first, the latest edit before the others; then those that have waited longest."""
        due = (entry for entry in self.entries.values() if entry.due_at <= now)
        return sorted(due, key=lambda entry: (not entry.edited, entry.due_at, -entry.stamp.modified_ns))

    def next_due_at(self, now: float) -> float:
        return min((entry.due_at for entry in self.entries.values() if entry.due_at > now), default=math.inf)

    def began(self, entry: Entry) -> None:
        entry.edited, entry.due_at = False, math.inf

    def ended(self, path: Path, parsed: ParsedFile, *, began_at: float, now: float) -> None:
        entry = self.entries[path]
        entry.due_at = min(entry.due_at, now + self._interval)
        entry.failed = parsed.error is not None
        # A file that hung or crashed could not say what it imports.
        helpers = {*map(Path, parsed.helpers), *(entry.helpers if entry.failed else ())}
        unseen = {helper: stamp_of(helper) for helper in helpers - entry.helpers.keys()}
        entry.helpers = {
            helper: stamp for helper, stamp in entry.helpers.items() if helper in helpers
        } | unseen
        self._cover(unseen)
        if _changed_within(now - began_at, unseen.values()):
            entry.hurry()
        before, entry.dag_ids = entry.dag_ids, frozenset(dag.dag_id for dag in parsed.dags)
        self._offer(before - entry.dag_ids)

    def postpone(self, path: Path, until: float) -> None:
        self.entries[path].due_at = until

    def _cover(self, helpers: dict[Path, Stamp | None]) -> None:
        self.folders.update(resolved(helper).parent for helper, stamp in helpers.items() if stamp)

    def _offer(self, dag_ids: Collection[str]) -> None:
        """A file that was refused these ids as duplicates can have them now."""
        for entry in self.entries.values() if dag_ids else ():
            if not entry.dag_ids.isdisjoint(dag_ids):
                entry.hurry()


def _changed_within(seconds: float, stamps: Iterable[Stamp | None]) -> bool:
    return any(
        0 <= time.time() - stamp.changed_ns / 1e9 <= seconds + FILE_CLOCK_LAG for stamp in stamps if stamp
    )
