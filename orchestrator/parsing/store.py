"""The processor's dealings with the database. Neither an outage nor a refusal ends the loop."""

import logging
from collections.abc import Iterable
from pathlib import Path

from orchestrator.actions import registry
from orchestrator.database import OUTAGES, surviving_outages
from windvane.parsing.parse import Parse, storable
from windvane.spec import ParsedFile

logger = logging.getLogger(__name__)


class Store:
    """Each method returns whether the database was there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._present: set[str] | None = None
        self._said: dict[str, str] = {}

    def keep_only(self, paths: Iterable[Path]) -> bool:
        present = set(map(self._name, paths))
        with surviving_outages("forgetting deleted DAG files") as attempt:
            if present != self._present:
                registry.forget_files(present)
                self._present = present
                self._said = {name: news for name, news in self._said.items() if name in present}
        return not attempt.failed

    def requested(self, paths: Iterable[Path]) -> list[Path]:
        """Those that somebody asked to have parsed. None, while the database is away."""
        with surviving_outages("looking for requests to parse"):
            if names := registry.take_requests():
                return [path for path in paths if self._name(path) in names]
        return []

    def record(self, parse: Parse, parsed: ParsedFile) -> bool:
        name = self._name(parse.path)
        with surviving_outages(f"recording {name}") as attempt:
            try:
                registry.record_parse(name, parse.source, parsed, seconds=parse.seconds)
            except OUTAGES:
                raise
            except Exception as error:
                logger.exception("What %s defines could not be stored.", name)
                cause = f"What the file defines cannot be stored ({type(error).__name__}: {error})."
                parsed = ParsedFile(error=storable(f"{parse.path}: {cause} Change or remove that value."))
                registry.record_parse(name, "", parsed, seconds=parse.seconds)
            self._announce(name, parsed)
        return not attempt.failed

    def _announce(self, name: str, parsed: ParsedFile) -> None:
        if parsed.error:
            level, news = logging.WARNING, parsed.error.partition("\n")[0]
        else:
            level, news = logging.DEBUG, f"{name} defines {len(parsed.dags)} DAGs"
        if self._said.get(name) != news:
            self._said[name] = news
            logger.log(level, "%s", news)

    def _name(self, path: Path) -> str:
        return storable(str(path.relative_to(self._folder)))
