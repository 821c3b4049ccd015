from windvane.sdk.decorators.registry import external_python_task

__all__ = ["external_python_task"]
