"""Showing Variables and Connection extras without their secrets, and taking edits of what was shown."""

import json
from collections import defaultdict
from functools import partial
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


def unmasked_variable(key: str, edited: str, stored: str) -> str:
    """An edit of what was shown, with the stored secret back in place of each mask."""
    secret = is_sensitive(key) or masked_variable(key, stored) != stored
    return str(_restored(edited, stored, f"Variable {key!r}", secret=secret))


def unmasked_extra(edited: str, stored: str) -> str:
    return str(_restored(edited, stored, "the extra", secret=masked_extra(stored) != stored))


def unmasked_password(edited: str, stored: str) -> str:
    return str(_restored(edited, stored, "the password", secret=True)) if edited == MASK else edited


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


def _restored(edited: Any, stored: Any, place: str, *, secret: bool, depth: int = 0) -> Any:
    if edited == MASK and secret:
        if stored in (None, ""):
            raise InvalidError(f"{MASK} stands for a stored secret, but {place} has none. Enter its value.")
        return stored
    if depth > DEEPEST:
        return edited
    inward = partial(_restored, secret=secret, depth=depth + 1)
    if isinstance(edited, dict):
        known = stored if isinstance(stored, dict) else {}
        return {
            name: inward(item, known.get(name), repr(name), secret=secret or is_sensitive(name))
            for name, item in edited.items()
        }
    if isinstance(edited, list):
        return [inward(new, old, place) for new, old in zip(edited, _origins(edited, stored), strict=True)]
    if not isinstance(edited, str) or MASK not in edited:
        return edited
    inner, before = json_structure(edited), json_structure(stored)
    if inner is None:
        if before is not None and _masked(stored) != stored:
            raise InvalidError(
                f"The secrets behind {MASK} cannot be kept, because {place} is not valid JSON."
            )
        return edited
    after = inward(inner, before, place)
    return stored if _text(after) == _text(before) else edited if after == inner else _text(after)


def _origins(edited: list[Any], stored: Any) -> list[Any]:
    """For each edited item, the only stored one that looked the same, or else the one in its place."""
    stored = stored if isinstance(stored, list) else []
    lookalikes = defaultdict(list)
    for item in stored:
        lookalikes[_text(_masked(item))].append(item)
    # Once a list has grown or shrunk, places no longer say which secret was whose.
    by_place = stored if len(stored) == len(edited) else [None] * len(edited)
    matches = (lookalikes[_text(item)] for item in edited)
    return [same[0] if len(same) == 1 else old for same, old in zip(matches, by_place, strict=True)]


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
