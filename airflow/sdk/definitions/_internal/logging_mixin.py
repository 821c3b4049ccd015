from windvane.sdk.logging_mixin import LoggingMixin

__all__ = ["LoggingMixin"]
