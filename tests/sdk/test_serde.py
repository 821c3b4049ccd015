import enum
import json
import math
import sys
from collections import OrderedDict, namedtuple
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pendulum
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from windvane.sdk.exceptions import DeserializationError, SerializationError
from windvane.sdk.serde import dumps, loads


@dataclass(frozen=True)
class Crate:
    packed: date
    inner: "Crate | None" = None
    stamps: list = field(init=False, default_factory=list)


@attrs.define
class Account:
    _number: int
    tags: frozenset


class Order(pydantic.BaseModel):
    order_id: int = pydantic.Field(alias="id")
    due: date


class Colour(enum.Enum):
    RED = 1


class Money:
    __version__ = 3

    def __init__(self, cents):
        self.cents = cents

    def serialize(self):
        return {"cents": self.cents}

    @staticmethod
    def deserialize(data, version):
        return data["cents"], version


def envelope(name, data, version=1):
    return {"__classname__": name, "__version__": version, "__data__": data}


@pytest.mark.parametrize(
    "value",
    [
        {"b": [1, 2.5, None, True], "a": {"text": "naïve"}},
        "nul \x00 and half a pair \ud800",
        [math.inf, 1e20, 10**30, -0.0],
        (1, [(2,)], frozenset({(3,)}), {4}),
        b"\x00\xff",
        Decimal("0.1"),
        Decimal("12345678901234567890.123456789"),
        Decimal("1E+999"),
        UUID(int=7),
        Path("/data/in.csv"),
        date(2025, 1, 31),
        time(6, 30),
        timedelta(days=-1, microseconds=1),
        timedelta.max,
        datetime(2025, 1, 31, 6, 30, 0, 123457),
        datetime.max,
        datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Rome")),
        pendulum.datetime(2025, 7, 1, tz="Europe/Rome"),
        pendulum.naive(2025, 7, 1),
        pendulum.date(2025, 7, 1),
        pendulum.timezone("Europe/Rome"),
        Crate(date(2025, 1, 1), Crate(date(2025, 1, 2))),
        Account(7, frozenset("a")),
        Order(id=1, due=date(2025, 1, 1)),
        Colour.RED,
        envelope("decimal.Decimal", (1,)),
        {"__classname__": "only this"},
    ],
    ids=ascii,
)
def test_a_value_comes_back_as_it_was_through_plain_ascii(value):
    text = dumps(value)
    assert text.isascii()
    assert text.isprintable()
    assert repr(loads(text)) == repr(value)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.datetimes(timezones=st.sampled_from([None, UTC, timezone(timedelta(hours=-3.5))]))
    | st.timedeltas()
    | st.decimals(allow_nan=False)
)
def test_no_precision_is_lost(value):
    assert loads(dumps(value)) == value


def test_nan_comes_back():
    assert math.isnan(loads(dumps({"x": math.nan}))["x"])


def test_a_field_that_init_does_not_take_comes_back():
    crate = Crate(date(2025, 1, 1))
    crate.stamps.append("fragile")
    assert loads(dumps(crate)).stamps == ["fragile"]


def test_a_class_can_serialize_itself():
    assert loads(dumps(Money(5))) == (5, 3)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (OrderedDict({1: "a", None: "b"}), {"1": "a", "None": "b"}),
        (enum.StrEnum("Size", "small").small, "small"),
        (namedtuple("Row", "a b")(1, 2), envelope("builtins.tuple", [1, 2])),
        (Decimal("2.5"), envelope("decimal.Decimal", 2.5)),
        (pendulum.duration(days=8), envelope("datetime.timedelta", 691200.0, 2)),
        (
            datetime(1970, 1, 2, tzinfo=UTC),
            envelope(
                "datetime.datetime",
                {
                    "timestamp": 86400.0,
                    "tz": envelope("builtins.tuple", ["UTC", "pendulum.tz.timezone.FixedTimezone", 1, True]),
                },
                2,
            ),
        ),
    ],
)
def test_the_text_has_airflows_shape(value, shown):
    assert json.loads(dumps(value)) == shown


def containing_itself():
    items = []
    items.append(items)
    return items


def of_a_local_class():
    @dataclass
    class Local:
        pass

    return Local()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: {"deep": [object()]}, "type builtins.object cannot be stored"),
        (lambda: Crate, "type builtins.type cannot be stored"),
        (lambda: {1: "a", "1": "b"}, "two keys of this one read the same"),
        (containing_itself, "contains itself"),
        (of_a_local_class, "Move it to the top level"),
    ],
)
def test_what_cannot_be_carried_is_refused(build, message):
    with pytest.raises(SerializationError, match=message):
        dumps(build())


@pytest.mark.parametrize("name", ["builtins.print", "io.StringIO"])
def test_a_stored_name_cannot_call_just_anything(name):
    with pytest.raises(DeserializationError, match=name):
        loads(json.dumps(envelope(name, {})))


def test_a_stored_name_causes_an_import_only_if_a_setting_allows_it(monkeypatch, tmp_path):
    (tmp_path / "shipping.py").write_text(
        "import dataclasses\n@dataclasses.dataclass\nclass Box:\n  size: int"
    )
    monkeypatch.syspath_prepend(tmp_path)
    text = json.dumps(envelope("shipping.Box", {"size": 2}))
    with pytest.raises(DeserializationError, match="allowed_deserialization_classes"):
        loads(text)
    assert "shipping" not in sys.modules

    monkeypatch.setenv("AIRFLOW__CORE__ALLOWED_DESERIALIZATION_CLASSES", "airflow.* shipping.*")
    assert loads(text) == sys.modules.pop("shipping").Box(2)
