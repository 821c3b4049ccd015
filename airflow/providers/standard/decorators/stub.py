from windvane.sdk.decorators.registry import stub

__all__ = ["stub"]
