from windvane.sdk.decorators.registry import bash_task

__all__ = ["bash_task"]
