from windvane.sdk.missing import PriorityWeightStrategy

__all__ = ["PriorityWeightStrategy"]
