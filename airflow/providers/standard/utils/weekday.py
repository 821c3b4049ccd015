from windvane.standard.weekday import WeekDay

__all__ = ["WeekDay"]
