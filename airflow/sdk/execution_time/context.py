from windvane.sdk.assets.events import InletEventsAccessor, InletEventsAccessors
from windvane.sdk.assets.outlets import OutletEventAccessor, OutletEventAccessors
from windvane.sdk.execution.accessors import ConnectionAccessor, VariableAccessor
from windvane.sdk.execution.context import set_current_context
from windvane.sdk.execution.environment import AIRFLOW_VAR_NAME_FORMAT_MAPPING, context_to_airflow_vars
from windvane.sdk.missing import NEVER_EXPIRE

__all__ = [
    "AIRFLOW_VAR_NAME_FORMAT_MAPPING",
    "NEVER_EXPIRE",
    "ConnectionAccessor",
    "InletEventsAccessor",
    "InletEventsAccessors",
    "OutletEventAccessor",
    "OutletEventAccessors",
    "VariableAccessor",
    "context_to_airflow_vars",
    "set_current_context",
]
