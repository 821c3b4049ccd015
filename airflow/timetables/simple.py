from windvane.sdk.missing import PartitionedAtRuntime
from windvane.sdk.timetables.simple import ContinuousTimetable, NullTimetable, OnceTimetable

__all__ = ["ContinuousTimetable", "NullTimetable", "OnceTimetable", "PartitionedAtRuntime"]
