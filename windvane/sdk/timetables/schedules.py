"""From a DAG's `schedule` argument to a timetable, and from there to plain data."""

from datetime import datetime, timedelta, tzinfo

from dateutil.relativedelta import relativedelta

from windvane.config import core, schedules
from windvane.config.authoring import chosen_or_dialect_2
from windvane.sdk.exceptions import AirflowTimetableInvalid
from windvane.sdk.timetables.base import Timetable
from windvane.sdk.timetables.builtin import plain_utc
from windvane.sdk.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from windvane.sdk.timetables.planning import BUILT_IN
from windvane.sdk.timetables.simple import ContinuousTimetable, NullTimetable, OnceTimetable
from windvane.sdk.timetables.trigger import CronTriggerTimetable, DeltaTriggerTimetable
from windvane.sdk.timezone import name_of, zone_of
from windvane.spec import ScheduleSpec

_NAMED: dict[str, type[Timetable]] = {"@once": OnceTimetable, "@continuous": ContinuousTimetable}


def timetable_for(schedule: object, timezone: str | tzinfo) -> Timetable:
    """Raises AirflowTimetableInvalid, a ValueError, with the cause and the cure."""
    match schedule:
        case None | []:
            return NullTimetable()
        case str() if named := _NAMED.get(schedule.strip().lower()):
            return named()
        case str() if chosen_or_dialect_2(schedules.cron_data_intervals):
            return CronDataIntervalTimetable(schedule, timezone)
        case str():
            return CronTriggerTimetable(schedule, timezone)
        case timedelta() | relativedelta() if chosen_or_dialect_2(schedules.delta_data_intervals):
            return DeltaDataIntervalTimetable(schedule)
        case timedelta() | relativedelta():
            return DeltaTriggerTimetable(schedule)
        case Timetable():
            _require_built_in(schedule)
            return schedule
    raise AirflowTimetableInvalid(
        f"{schedule!r} cannot be a schedule. Give a cron line such as '0 6 * * *', a preset such as "
        "'@daily', a timedelta, a relativedelta, a timetable object or None."
    )


def describe_schedule(
    timetable: Timetable,
    *,
    timezone: str | tzinfo,
    start_date: datetime | None,
    end_date: datetime | None,
    catchup: bool,
) -> ScheduleSpec:
    _require_built_in(timetable)
    if timetable.can_be_scheduled and start_date is None and core.dialect.get() == "2":
        raise AirflowTimetableInvalid(
            f"The schedule {timetable.summary!r} has no start_date, and {core.dialect} 2 requires one. "
            "Give the DAG one, such as start_date=datetime(2025, 1, 1)."
        )
    zone = zone_of(getattr(timetable, "timezone", timezone))  # a cron timetable has one of its own
    return ScheduleSpec(
        timetable=type(timetable).__name__,
        arguments=timetable.serialize(),
        summary=timetable.summary if timetable.can_be_scheduled else None,
        description=timetable.description,
        timezone=name_of(zone),
        start_date=start_date and plain_utc(start_date),
        end_date=end_date and plain_utc(end_date),
        catchup=bool(catchup),
    )


def _require_built_in(timetable: Timetable) -> None:
    if type(timetable) not in BUILT_IN.values():
        raise AirflowTimetableInvalid(
            f"{type(timetable).__name__} is a custom timetable, and Windvane follows only the built-in ones: "
            f"{', '.join(BUILT_IN)}. Use one of those, or schedule=None and trigger the DAG from outside."
        )
