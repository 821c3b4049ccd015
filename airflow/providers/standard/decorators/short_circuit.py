from windvane.sdk.decorators.registry import short_circuit_task

__all__ = ["short_circuit_task"]
