from windvane.sdk.missing import PartitionedAssetTimetable, PartitionedAtRuntime
from windvane.sdk.timetables.assets import AssetOrTimeSchedule, AssetTriggeredTimetable

__all__ = [
    "AssetOrTimeSchedule",
    "AssetTriggeredTimetable",
    "PartitionedAssetTimetable",
    "PartitionedAtRuntime",
]
