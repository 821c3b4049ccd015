"""Showing Variables and Connection extras without their secrets, and taking edits of what was shown."""

import json
from typing import Any

from windvane.errors import InvalidError
from windvane.sdk.masking import is_sensitive

MASK = "***"
DEEPEST = 50  # whatever is nested further is hidden whole


def masked_variable(key: str, value: str) -> str:
    return MASK if value and is_sensitive(key) else str(_masked(value))


def masked_extra(extra: str) -> str:
    """An extra that is not JSON has no names to tell its secrets by, so all of it is hidden."""
    return MASK if extra and json_structure(extra) is None else str(_masked(extra))


def unmasked(edited: str, stored: str, *, shown: str) -> str:
    """An edit of what was `shown`, with the stored secret back in place of each mask."""
    return edited if shown == stored else str(_restored(edited, stored, "the value", 0))


def _masked(value: Any, *, hidden: bool = False, depth: int = 0) -> Any:
    if depth > DEEPEST:
        return MASK
    if isinstance(value, dict):
        return {k: _masked(v, hidden=hidden or is_sensitive(k), depth=depth + 1) for k, v in value.items()}
    if isinstance(value, list):
        return [_masked(item, hidden=hidden, depth=depth + 1) for item in value]
    if hidden:
        return value if value is None or value == "" or isinstance(value, bool) else MASK
    if (inner := json_structure(value)) is not None and (shown := _masked(inner, depth=depth + 1)) != inner:
        return _text(shown)
    return value


def _restored(edited: Any, stored: Any, place: str, depth: int) -> Any:
    if edited == MASK:
        if stored is None:
            raise InvalidError(f"{MASK} stands for a stored secret, but {place} has none. Enter its value.")
        return stored
    if depth > DEEPEST:
        return edited
    if isinstance(edited, dict):
        known = stored if isinstance(stored, dict) else {}
        return {k: _restored(v, known.get(k), repr(k), depth + 1) for k, v in edited.items()}
    if isinstance(edited, list):
        # Once a list has grown or shrunk, positions no longer say which secret was whose.
        aligned = stored if isinstance(stored, list) and len(stored) == len(edited) else [None] * len(edited)
        return [_restored(new, old, place, depth + 1) for new, old in zip(edited, aligned, strict=True)]
    if not isinstance(edited, str) or MASK not in edited:
        return edited
    if (inner := json_structure(edited)) is None:
        if json_structure(stored) is not None and _masked(stored) != stored:
            raise InvalidError(
                f"The secrets behind {MASK} cannot be kept, because {place} is not valid JSON."
            )
        return edited
    before = json_structure(stored)
    after = _restored(inner, before, place, depth + 1)
    return stored if _text(after) == _text(before) else edited if after == inner else _text(after)


def json_structure(text: object) -> Any:
    """The object or list that a text holds as JSON, if it does."""
    if not isinstance(text, str) or not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _text(structure: Any) -> str:
    return json.dumps(structure, ensure_ascii=False)
