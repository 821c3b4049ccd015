"""Variables in the JSON file of `airflow variables export`:

{"region": "eu", "batch": {"size": 25}, "owner": {"value": "ana", "description": "Who is on call"}}
"""

import json
from collections import Counter
from collections.abc import Collection
from typing import Literal

from django.db import transaction

from orchestrator.actions import resources
from orchestrator.journal import Changes
from orchestrator.models import Variable
from orchestrator.redaction import unmasked_variable
from windvane import resource_files
from windvane.errors import ConflictError

OnConflict = Literal["fail", "skip", "overwrite"]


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
def import_variables(
    content: bytes, *, on_conflict: OnConflict, actor: str, suffix: str = ".json"
) -> Counter[str]:
    """All or nothing. Returns how many were created, changed and skipped."""
    existing = dict(Variable.objects.values_list("key", "pk"))
    outcomes: Counter[str] = Counter()
    for key, entry in resource_files.variables_in(content, suffix).items():
        if key in existing and on_conflict == "fail":
            raise ConflictError(
                f"Variable {key!r} exists already. Choose to skip or overwrite existing ones."
            )
        if key in existing and on_conflict == "skip":
            outcomes["skipped"] += 1
            continue
        variable = Variable.objects.get(pk=existing[key]) if key in existing else Variable(key=key)
        variable.description = entry.description or variable.description
        variable.value = unmasked_variable(key, entry.value, variable.value)
        resources.save(variable, actor=actor)
        outcomes["changed" if key in existing else "created"] += 1
    return outcomes
