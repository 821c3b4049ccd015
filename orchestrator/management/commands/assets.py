import json
from collections.abc import Sequence
from typing import Any

from orchestrator import installation
from orchestrator.management.forwarding import ForwardedCommand
from orchestrator.models import Asset, AssetAlias
from orchestrator.redaction import masked_variable
from windvane.cli.output import show
from windvane.errors import InvalidError

COLUMNS = ("name", "uri", "group", "extra")
FURTHER_COLUMNS = ("id", "created_at", "updated_at")
ALIAS_COLUMNS = ("name", "group")


class Command(ForwardedCommand):
    pass


def list_assets(alias: bool, columns: Sequence[str] | None, output: str) -> None:
    installation.check_database()
    known = ALIAS_COLUMNS if alias else COLUMNS + FURTHER_COLUMNS
    columns = columns or (ALIAS_COLUMNS if alias else COLUMNS)
    if unknown := [column for column in columns if column not in known]:
        raise InvalidError(f"There is no column {unknown[0]!r}. Choose from {','.join(known)}.")
    rows = _aliases() if alias else _assets()
    show(({column: row[column] for column in columns} for row in rows), output)


def _assets() -> list[dict[str, Any]]:
    rows = Asset.objects.order_by("name").values()
    return [{**row, "extra": json.loads(masked_variable("extra", row["extra"]))} for row in rows]


def _aliases() -> list[dict[str, Any]]:
    names = AssetAlias.objects.order_by("name").values_list("name", flat=True).distinct()
    return [{"name": name, "group": "asset"} for name in names]
