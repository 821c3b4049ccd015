from windvane.sdk.definitions.priority import PriorityWeightStrategy

__all__ = ["PriorityWeightStrategy"]
