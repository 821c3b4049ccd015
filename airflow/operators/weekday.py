from windvane.standard.operators.calendar import BranchDayOfWeekOperator
from windvane.standard.weekday import WeekDay

__all__ = ["BranchDayOfWeekOperator", "WeekDay"]
