from windvane.sdk.dagbag import DagBag, FileLoadStat

__all__ = ["DagBag", "FileLoadStat"]
