"""A task's rendered templates, as JSON for people to read."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

from windvane import limits
from windvane.sdk.host import current_host

if TYPE_CHECKING:
    from windvane.sdk.definitions.operator import BaseOperator


def record_rendered_fields(task: BaseOperator) -> None:
    if task.template_fields:
        fields = {name: _displayed(getattr(task, name, None)) for name in task.template_fields}
        current_host().record_rendered_fields(json.dumps(fields))


def _displayed(value: Any) -> Any:
    try:
        text = value if isinstance(value, str) else json.dumps(value, default=_described, allow_nan=False)
    except (TypeError, ValueError, RecursionError):  # such as NaN, or a tuple for a key
        value = text = repr(value)
    if len(text) > limits.RENDERED_FIELD_LENGTH:
        return f"{text[: limits.RENDERED_FIELD_LENGTH]}... ({len(text):,} characters in all)"
    return value if isinstance(value, str) else json.loads(text)


def _described(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    return value.isoformat() if isinstance(value, date) else str(value)
