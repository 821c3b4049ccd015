"""What users' own timetables call in their `serialize` and `deserialize`."""

from datetime import tzinfo
from typing import Any

from dateutil.relativedelta import relativedelta, weekday

from windvane.sdk import timezone

decode_timezone = timezone.parse_timezone


def encode_timezone(zone: str | tzinfo) -> str:
    return timezone.name_of(timezone.zone_of(zone))


def encode_relativedelta(delta: relativedelta) -> dict[str, Any]:
    parts = {name: value for name, value in vars(delta).items() if not name.startswith("_")}
    # Zero changes nothing in `hours`, but in `hour` it means midnight.
    given = {name: value for name, value in parts.items() if value != (0 if name.endswith("s") else None)}
    return given | ({"weekday": [delta.weekday.weekday, delta.weekday.n]} if delta.weekday else {})


def decode_relativedelta(parts: dict[str, Any]) -> relativedelta:
    day: dict[str, Any] = {"weekday": weekday(*parts["weekday"])} if "weekday" in parts else {}
    return relativedelta(**parts | day)
