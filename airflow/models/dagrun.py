from windvane.sdk.execution.dag_run import DagRun

__all__ = ["DagRun"]
