from windvane.sdk.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from windvane.sdk.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable

__all__ = [
    "CronDataIntervalTimetable",
    "DagRunInfo",
    "DataInterval",
    "DeltaDataIntervalTimetable",
    "TimeRestriction",
    "Timetable",
]
