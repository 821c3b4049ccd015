from windvane.sdk.definitions.unset import NOTSET, ArgNotSet
from windvane.sdk.state import DagRunTriggeredByType, DagRunType

__all__ = ["NOTSET", "ArgNotSet", "DagRunTriggeredByType", "DagRunType"]
