from windvane.sdk.timetables.encoding import decode_relativedelta

__all__ = ["decode_relativedelta"]
