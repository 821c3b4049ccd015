"""JSON on the way in and out."""

import json
import math
from collections.abc import Mapping
from typing import IO, Any

from rest_framework.exceptions import APIException, ParseError
from rest_framework.parsers import BaseParser

from windvane import limits

LARGEST_BODY = 4 * limits.VARIABLE_BYTES  # room for the escaping of the largest value
DEEPEST_BODY = 100


class BodyTooLarge(APIException):
    status_code = 413
    default_detail = f"The body is over {LARGEST_BODY // limits.MIB} MiB. Send the data's address instead."


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        text = stream.read(LARGEST_BODY + 1)
        if len(text) > LARGEST_BODY:
            raise BodyTooLarge
        try:
            body = json.loads(text, parse_float=_finite, parse_constant=_finite)
            _check_depth(body)
        except RecursionError:
            raise ParseError(f"The body is nested more than {DEEPEST_BODY} deep. Flatten it.") from None
        except ValueError as error:
            raise ParseError(f"The body is not valid JSON: {error}") from None
        return body


def stored_json(text: str) -> Any:
    """A user's value. Tasks can store NaN and Infinity, which JSON lacks, so those come out as text."""
    return json.loads(text, parse_constant=str)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:30]} is not a finite number. Send it as text.")
    return number


def _check_depth(body: Any) -> None:
    level = [body]
    for _ in range(DEEPEST_BODY + 1):
        containers = (item for item in level if isinstance(item, dict | list))
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
    if level:
        raise RecursionError
