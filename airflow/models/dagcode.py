from windvane.sdk.tables import DagCode

__all__ = ["DagCode"]
