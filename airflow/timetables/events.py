from windvane.sdk.timetables.events import EventsTimetable

__all__ = ["EventsTimetable"]
