from windvane.standard.operators.calendar import LatestOnlyOperator

__all__ = ["LatestOnlyOperator"]
