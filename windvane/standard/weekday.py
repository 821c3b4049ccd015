"""The days of the week, numbered as ISO 8601 does."""

from collections.abc import Iterable
from enum import IntEnum


class WeekDay(IntEnum):
    MONDAY = 1
    TUESDAY = 2
    WEDNESDAY = 3
    THURSDAY = 4
    FRIDAY = 5
    SATURDAY = 6
    SUNDAY = 7

    @classmethod
    def get_weekday_number(cls, week_day_str: str) -> "WeekDay":
        if (name := week_day_str.strip().upper()) not in cls.__members__:
            raise AttributeError(f"{week_day_str!r} is no day of the week. Write it in full, as in 'Monday'.")
        return cls[name]

    @classmethod
    def convert(cls, day: "str | WeekDay") -> "WeekDay":
        if not isinstance(day, str | WeekDay):
            raise TypeError(f"{day!r} is no day of the week. Give its name, as in 'Monday', or a WeekDay.")
        return cls.get_weekday_number(day) if isinstance(day, str) else day

    @classmethod
    def validate_week_day(cls, week_day: "Days") -> set["WeekDay"]:
        if isinstance(week_day, str) or not isinstance(week_day, Iterable):
            return {cls.convert(week_day)}
        return set(map(cls.convert, week_day))


Days = str | WeekDay | Iterable[str | WeekDay]
