from windvane.sdk.definitions.rules import WeightRule

__all__ = ["WeightRule"]
