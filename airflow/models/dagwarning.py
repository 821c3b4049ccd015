from windvane.sdk.tables import DagWarning

__all__ = ["DagWarning"]
