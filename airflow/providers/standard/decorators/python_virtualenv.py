from windvane.sdk.decorators.registry import virtualenv_task

__all__ = ["virtualenv_task"]
