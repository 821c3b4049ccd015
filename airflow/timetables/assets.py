from windvane.sdk.timetables.assets import AssetOrTimeSchedule

__all__ = ["AssetOrTimeSchedule"]
