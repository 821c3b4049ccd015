from windvane.sdk.metadata import trigger_dag

__all__ = ["trigger_dag"]
