from windvane.sdk.tables import Log

__all__ = ["Log"]
