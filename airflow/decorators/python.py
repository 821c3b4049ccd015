from windvane.sdk.decorators.registry import python_task

__all__ = ["python_task"]
