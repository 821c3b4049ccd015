"""What is compared of a reply: its status, its fields and their types, and how many items it counts."""

import re

USERS_OWN = {"conf", "dag_run_conf", "extra", "value", "rendered_fields", "default_args", "schema"}
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)?")


def shape_of(status, body):
    """Flat, as in {".dags[].tags[].name": "text"}. A refusal's wording is each server's own."""
    found = {"status": {str(status)}}
    if status < 400:
        _collect(body, "", found)
    return {place: "|".join(sorted(kinds)) for place, kinds in sorted(found.items())}


def differences(theirs, ours):
    """Pairs of a place and what differs there. A null on their side says nothing of a field's type."""
    if theirs["status"] != ours["status"]:
        return [("status", f"{theirs['status']} there, {ours['status']} here")]
    return [
        (place, f"{theirs.get(place, 'absent')} there, {ours.get(place, 'absent')} here")
        for place in sorted(theirs.keys() | ours.keys())
        if _is_comparable(place, theirs) and _is_comparable(place, ours)
        if not _agree(theirs.get(place), ours.get(place))
    ]


def _collect(value, place, found):
    name = place.rpartition(".")[2]
    found.setdefault(place, set()).add(f"={value}" if name == "total_entries" else _kind(value))
    if isinstance(value, dict) and name not in USERS_OWN:
        for key, inner in value.items():
            _collect(inner, f"{place}.{key}", found)
    elif isinstance(value, list) and name not in USERS_OWN:
        for item in value:
            _collect(item, f"{place}[]", found)


def _kind(value):
    if isinstance(value, str):
        return f"time{time[1] or ''}" if (time := TIME.fullmatch(value)) else "text"
    return "null" if value is None else "number" if type(value) in (int, float) else type(value).__name__


def _is_comparable(place, shape):
    """Nothing is known of what would be inside a null or an empty list."""
    parent = re.sub(r"(\[]|\.[^.]*)$", "", place)
    return place in shape or (not place.endswith("[]") and "dict" in shape.get(parent, ""))


def _agree(theirs, ours):
    if theirs is None or ours is None:
        return False
    return theirs == "null" or set(theirs.split("|")) - {"null"} == set(ours.split("|")) - {"null"}
