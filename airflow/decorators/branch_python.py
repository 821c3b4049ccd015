from windvane.sdk.decorators.registry import branch_task

__all__ = ["branch_task"]
