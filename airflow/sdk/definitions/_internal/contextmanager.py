from windvane.sdk.definitions.scope import DagContext, TaskGroupContext

__all__ = ["DagContext", "TaskGroupContext"]
