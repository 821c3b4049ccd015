from windvane.sdk.definitions.rules import TriggerRule

__all__ = ["TriggerRule"]
