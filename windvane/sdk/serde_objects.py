"""Users' own classes in XComs: dataclasses, attrs and pydantic classes, enums, and those that serialize."""

import dataclasses
import sys
from contextlib import suppress
from enum import Enum
from fnmatch import fnmatchcase
from functools import reduce
from pkgutil import resolve_name
from typing import Any

from windvane.config import secrets
from windvane.sdk.exceptions import DeserializationError, SerializationError


def name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def take_apart(value: Any) -> tuple[str, int, Any] | None:
    """The name and version of the value's class, and its data. None if it is of no such class."""
    cls = type(value)
    if _serializes_itself(cls):
        data = value.serialize()
    elif _is_pydantic(cls):
        data = value.model_dump(mode="json", by_alias=True, round_trip=True)
    elif isinstance(value, Enum):
        data = value.value
    elif (fields := _fields(cls)) is not None:
        data = {name: getattr(value, name) for name in fields if hasattr(value, name)}
    else:
        return None
    if "<locals>" in cls.__qualname__:
        raise SerializationError(
            f"Class {cls.__name__} is defined inside a function, where no other task can find it. "
            "Move it to the top level of its file."
        )
    return name_of(cls), getattr(cls, "__version__", 1 if _is_pydantic(cls) else 0), data


def put_together(name: str, version: int, data: Any) -> Any:
    """Only the kinds of class that `take_apart` accepts are ever called, whatever the stored name says."""
    cls = _find_class(name)
    if _serializes_itself(cls):
        return cls.deserialize(data, version)
    if _is_pydantic(cls):
        return cls.model_validate(data)
    if issubclass(cls, Enum):
        return cls(data)
    if (fields := _fields(cls)) is None:
        raise DeserializationError(message=f"A stored value names {name}, which XComs cannot carry.")
    stored = [(field, argument) for field, argument in fields.items() if field in data]
    value = cls(**{argument: data[field] for field, argument in stored if argument})
    for field, argument in stored:
        if not argument:
            object.__setattr__(value, field, data[field])  # the class may be frozen
    return value


def _serializes_itself(cls: type) -> bool:
    return hasattr(cls, "serialize") and hasattr(cls, "deserialize")


def _is_pydantic(cls: type) -> bool:
    return hasattr(cls, "model_validate") and hasattr(cls, "model_dump")


def _fields(cls: type) -> dict[str, str | None] | None:
    """Each field of a dataclass or an attrs class, with its name in `__init__` if it has one."""
    if dataclasses.is_dataclass(cls):
        return {field.name: field.name if field.init else None for field in dataclasses.fields(cls)}
    if (attributes := getattr(cls, "__attrs_attrs__", None)) is not None:
        return {field.name: field.alias if field.init else None for field in attributes}
    return None


def _find_class(name: str) -> Any:
    """Importing runs code, so a stored name causes an import only where the settings allow it."""
    parts = name.split(".")
    for length in range(len(parts) - 1, 0, -1):
        with suppress(KeyError, AttributeError):
            return reduce(getattr, parts[length:], sys.modules[".".join(parts[:length])])
    if any(fnmatchcase(name, pattern) for pattern in secrets.importable_classes.get()):
        return resolve_name(name)
    raise DeserializationError(
        message=f"A stored value is a {name}, which this task has not imported. "
        f"Import the class in the DAG file, or add its name to {secrets.importable_classes}."
    )
