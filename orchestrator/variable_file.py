"""Variables in the JSON file of `airflow variables export`:

{"region": "eu", "batch": {"size": 25}, "owner": {"value": "ana", "description": "Who is on call"}}
"""

import json
from collections import Counter
from collections.abc import Collection
from typing import Any, Literal

from django.db import transaction

from orchestrator.actions import resources
from orchestrator.journal import Changes
from orchestrator.models import Variable
from orchestrator.redaction import unmasked_variable
from windvane import limits
from windvane.errors import ConflictError, InvalidError

LARGEST_FILE = 4 * limits.VARIABLE_BYTES
OnConflict = Literal["fail", "skip", "overwrite"]


class Fraction(float):
    """Remembers how it was written, so that version 3.10 does not become 3.1."""

    def __init__(self, written: str) -> None:
        self.written = written


@transaction.atomic
def export_variables(variables: Collection[Variable], *, actor: str) -> str:
    """Values stay text, even those that hold JSON, so that they come back to the letter."""
    with Changes(actor) as changes:
        for each in variables:
            changes.record("exported", f"Variable {each.key!r} was exported.", kind="variable")
    entries = {
        each.key: {"value": each.value, "description": each.description} if each.description else each.value
        for each in variables
    }
    return json.dumps(entries, indent=4, sort_keys=True) + "\n"


@transaction.atomic
def import_variables(content: bytes, *, on_conflict: OnConflict, actor: str) -> Counter[str]:
    """All or nothing. Returns how many were created, changed and skipped."""
    existing = dict(Variable.objects.values_list("key", "pk"))
    outcomes: Counter[str] = Counter()
    for key, entry in _entries(content).items():
        if key in existing and on_conflict == "fail":
            raise ConflictError(
                f"Variable {key!r} exists already. Choose to skip or overwrite existing ones."
            )
        if key in existing and on_conflict == "skip":
            outcomes["skipped"] += 1
            continue
        variable = Variable.objects.get(pk=existing[key]) if key in existing else Variable(key=key)
        _fill(variable, entry)
        resources.save(variable, actor=actor)
        outcomes["changed" if key in existing else "created"] += 1
    return outcomes


def _entries(content: bytes) -> dict[str, Any]:
    if len(content) > LARGEST_FILE:
        raise InvalidError(f"The file is over {LARGEST_FILE // limits.MIB} MiB. Split it.")
    try:
        entries = json.loads(content, object_pairs_hook=_without_repeats, parse_float=Fraction)
    except UnicodeDecodeError:
        raise InvalidError("The file is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InvalidError(f"The file is not valid JSON at {place}: {error.msg}.") from None
    except (ValueError, RecursionError):
        raise InvalidError("The file has a number too long or a value too deep. Write it as text.") from None
    if not isinstance(entries, dict):
        raise InvalidError('The file must hold one JSON object, such as {"region": "eu"}.')
    return entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidError(f"The file has {key!r} twice. Remove one.")
    return entries


def _fill(variable: Variable, entry: Any) -> None:
    if isinstance(entry, dict) and entry.keys() in ({"value"}, {"value", "description"}):
        variable.description = _text(entry.get("description") or variable.description)
        entry = entry["value"]
    variable.value = unmasked_variable(variable.key, _text(entry), variable.value)


def _text(value: Any) -> str:
    if isinstance(value, Fraction):
        return value.written
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
