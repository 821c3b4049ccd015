from windvane.sdk.stats import Stats

__all__ = ["Stats"]
