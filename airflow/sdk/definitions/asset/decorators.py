from windvane.sdk.decorators.asset import asset

__all__ = ["asset"]
