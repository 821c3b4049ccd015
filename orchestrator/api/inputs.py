"""Checking bodies and query strings. What passes can be stored in, and asked of, either database."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.http import QueryDict
from rest_framework import serializers
from rest_framework.exceptions import ErrorDetail, ValidationError

from windvane import limits
from windvane.errors import InvalidError

if TYPE_CHECKING:
    AnyField = serializers.Field[Any, Any, Any, Any]
else:
    AnyField = serializers.Field

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}
MOST_VALUES = 10_000  # in one list


class Text(serializers.CharField):
    """Kept exactly as it was sent. Like any CharField, it refuses NUL and lone surrogates."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_blank": True, "trim_whitespace": False, **options})


class Note(Text):
    def __init__(self) -> None:
        super().__init__(max_length=limits.NOTE_LENGTH, **OPTIONAL)


class Unsupported(Text):
    """A field of Airflow's that generated clients send as null."""

    def __init__(self) -> None:
        super().__init__(**OPTIONAL)

    def to_internal_value(self, data: Any) -> str:
        raise ValidationError("Windvane does not support this field. Leave it out, or send null.")


class Texts(serializers.ListField):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"child": Text(), "max_length": MOST_VALUES, **options})


class Integer(serializers.IntegerField):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"min_value": -limits.INTEGER, "max_value": limits.INTEGER, **options})


class Instant(serializers.DateTimeField):
    """A time that will be stored, and so must say which zone it is in."""

    def enforce_timezone(self, value: datetime) -> datetime:
        if value.tzinfo is None:
            raise ValidationError("Add a time zone, as in 2026-01-31T06:00:00Z.", "timezone_aware")
        return super().enforce_timezone(value)


class Bound(serializers.DateTimeField):
    """A time in a query string, where the plus of an offset that was not escaped arrives as a space."""

    def to_internal_value(self, value: Any) -> datetime:
        return super().to_internal_value(re.sub(r"(T[0-9:.]+) ([0-9:]+)$", r"\1+\2", value))


class Seconds(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(seconds := super().to_internal_value(data)) or abs(seconds) > limits.INTEGER:
            self.fail("invalid")
        return seconds


class Body(serializers.Serializer[None]):
    """A request's body. A misspelt field is an error, and not a request to do the default."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := [name for name in data if name not in self.fields]):
            fault = ErrorDetail(f"There is no such field. Use {', '.join(self.fields)}.", "extra_forbidden")
            raise ValidationError({name[: limits.ID_LENGTH]: [fault] for name in unknown[:10]})
        return super().to_internal_value(data)


def validated(shape: type[serializers.Serializer[Any]], data: Any) -> dict[str, Any]:
    serializer = shape(data={} if data is None else data)
    if not serializer.is_valid():
        raise ValidationError({"body": serializer.errors})
    return dict(serializer.validated_data)


def masked(
    shape: type[serializers.Serializer[Any]], sent: dict[str, Any], mask: Iterable[str]
) -> dict[str, Any]:
    """The fields that an `update_mask` names, or all if there is none."""
    names = {name.strip() for listed in mask for name in listed.split(",")}
    if unknown := names - set(shape().fields):
        raise InvalidError(
            f"update_mask names {min(unknown)[: limits.ID_LENGTH]!r}. It can name {', '.join(shape().fields)}."
        )
    return {name: value for name, value in sent.items() if not names or name in names}


def parameter(query: QueryDict, name: str, field: AnyField, default: Any = None) -> Any:
    if name not in query:
        return default
    try:
        return field.run_validation(
            query.getlist(name) if isinstance(field, serializers.ListField) else query[name]
        )
    except ValidationError as error:
        raise ValidationError({"query": {name: error.detail}}) from None


def patch_fields(shape: type[Body], request: Any) -> dict[str, Any]:
    """The fields to change: those that were sent, and with an `update_mask` only those that it names."""
    body = validated(shape, request.data)
    mask = [
        name.strip() for names in request.query_params.getlist("update_mask") for name in names.split(",")
    ]
    if unknown := set(mask) - set(shape().fields):
        raise InvalidError(f"update_mask names {min(unknown)!r}. It can name {', '.join(shape().fields)}.")
    return {
        name: value for name, value in body.items() if name in request.data and (not mask or name in mask)
    }
