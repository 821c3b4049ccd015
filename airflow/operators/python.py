from windvane.sdk.execution.context import get_current_context
from windvane.standard.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator

__all__ = ["BranchPythonOperator", "PythonOperator", "ShortCircuitOperator", "get_current_context"]
