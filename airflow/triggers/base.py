from windvane.sdk.definitions.trigger import BaseTrigger, TriggerEvent

__all__ = ["BaseTrigger", "TriggerEvent"]
