from windvane.sdk.annotations import Callback as DagStateChangeCallback
from windvane.sdk.annotations import Schedule as ScheduleArg
from windvane.sdk.annotations import Schedule as ScheduleInterval
from windvane.sdk.decorators.dag import dag
from windvane.sdk.definitions.dag import DAG

__all__ = ["DAG", "DagStateChangeCallback", "ScheduleArg", "ScheduleInterval", "dag"]
