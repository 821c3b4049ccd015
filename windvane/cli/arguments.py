"""Arguments that several commands share."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from windvane.cli.tree import Argument, checked


def moment(text: str) -> datetime:
    from windvane.sdk import timezone

    with suppress(ValueError):
        if isinstance(parsed := timezone.parse(text.strip(), strict=True), datetime):  # not a duration
            return parsed
    raise ValueError("write a date as 2025-03-01, or as 2025-03-01T06:30:00+01:00")


def expression(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error}). For any text, write .*") from None


def json_object(text: str) -> dict[str, Any]:
    cure = """Write a JSON object in single quotes, such as '{"day": "Monday"}'"""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{error}. {cure}") from None
    if not isinstance(value, dict):
        raise ValueError(f"it has no keys. {cure}")
    return value


DAG_ID = Argument("dag_id", help="The DAG's id.")
CONF = Argument("-c", "--conf", type=checked(json_object), help="The run's conf, as a JSON object.")
START_DATE = Argument("-s", "--start-date", type=checked(moment), help="The first logical date.")
END_DATE = Argument("-e", "--end-date", type=checked(moment), help="The last logical date.")
OUTPUT = Argument(
    "-o", "--output", choices=("table", "json", "yaml", "plain"), default="table", help="The output's format."
)
YES = Argument("-y", "--yes", action="store_true", help="Do not ask for confirmation.")
