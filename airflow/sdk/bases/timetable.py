from windvane.sdk.timetables.base import Timetable as BaseTimetable

__all__ = ["BaseTimetable"]
