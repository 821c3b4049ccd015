from windvane.sdk.metadata import get_dag_run_state

__all__ = ["get_dag_run_state"]
