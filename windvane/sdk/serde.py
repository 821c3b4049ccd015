"""XCom values as JSON text, in the shape that Airflow 3's REST API shows. Nothing is ever pickled.

What JSON lacks travels in an envelope:

    {"__classname__": "datetime.date", "__version__": 2, "__data__": "2024-02-29"}
"""

import json
from collections.abc import Mapping
from typing import Any

from windvane.sdk import serde_objects
from windvane.sdk.exceptions import DeserializationError, SerializationError
from windvane.sdk.lazy_sequence import LazySequence
from windvane.sdk.serde_values import CODECS, CODECS_BY_NAME
from windvane.spec import JsonText

CLASSNAME, VERSION, DATA = "__classname__", "__version__", "__data__"

_SCALARS = frozenset({str, int, float, bool, type(None)})
_TEXT = frozenset({str})


def dumps(value: object) -> JsonText:
    try:
        return json.dumps(serialize(value), separators=(",", ":"), check_circular=False)
    except RecursionError:
        raise SerializationError(
            "The value contains itself, or is nested too deeply, to be stored as JSON. Flatten it."
        ) from None


def loads(text: JsonText) -> Any:
    return json.loads(text, object_hook=_rebuilt if CLASSNAME in text else None)


def serialize(value: Any) -> Any:
    """The value in JSON's own types. Parts that already are come back as they are, not as copies."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list):
        return value if _SCALARS.issuperset(map(type, value)) else [serialize(item) for item in value]
    if isinstance(value, dict):
        return _mapping(value)
    if isinstance(value, str | int | float):  # a subclass, such as a StrEnum, which json writes by value
        return value
    for kind in type(value).__mro__:
        if codec := CODECS.get(kind):
            return _envelope(codec.name, codec.version, codec.write(value))
    if parts := serde_objects.take_apart(value):
        return _envelope(*parts)
    if isinstance(value, LazySequence):
        return serialize(list(value))
    if isinstance(value, Mapping):
        return _mapping(dict(value))
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return serialize(value.item())
    raise SerializationError(
        f"A value of type {serde_objects.name_of(type(value))} cannot be stored as JSON. "
        "Convert it to dicts, lists, text and numbers; make its class a dataclass; "
        "or save it elsewhere and pass on its address."
    )


def _mapping(value: dict[Any, Any]) -> Any:
    if not _TEXT.issuperset(map(type, value)):
        value = _with_text_keys(value)
    if CLASSNAME in value:  # data that only looks like an envelope must not be opened as one
        return _envelope("builtins.dict", 1, [list(pair) for pair in value.items()])
    if _SCALARS.issuperset(map(type, value.values())):
        return value
    return {key: serialize(item) for key, item in value.items()}


def _with_text_keys(value: dict[Any, Any]) -> dict[str, Any]:
    renamed = {str(key): item for key, item in value.items()}
    if len(renamed) < len(value):
        raise SerializationError(
            "JSON keeps a dict's keys as text, and two keys of this one read the same, as 1 and '1' do. "
            "Give the keys one type."
        )
    return renamed


def _envelope(name: str, version: int, data: Any) -> dict[str, Any]:
    return {CLASSNAME: name, VERSION: version, DATA: serialize(data)}


def _rebuilt(found: dict[str, Any]) -> Any:
    if CLASSNAME not in found or DATA not in found:
        return found
    name, data = str(found[CLASSNAME]), found[DATA]
    try:
        if codec := CODECS_BY_NAME.get(name):
            return codec.read(data)
        return serde_objects.put_together(name, found.get(VERSION, 0), data)
    except DeserializationError:
        raise
    except Exception as error:
        raise DeserializationError(
            message=f"A stored {name} cannot be rebuilt: {error}. "
            "If its class has changed, clear the task that pushed it."
        ) from error
