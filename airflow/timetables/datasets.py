from windvane.sdk.timetables.assets import AssetOrTimeSchedule as DatasetOrTimeSchedule

__all__ = ["DatasetOrTimeSchedule"]
