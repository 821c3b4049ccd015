from windvane.sdk.decorators.registry import branch_external_python_task

__all__ = ["branch_external_python_task"]
