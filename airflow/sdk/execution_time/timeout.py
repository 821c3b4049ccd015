from windvane.sdk.execution.interruptions import timeout

__all__ = ["timeout"]
