from windvane.sdk.decorators.registry import branch_virtualenv_task

__all__ = ["branch_virtualenv_task"]
