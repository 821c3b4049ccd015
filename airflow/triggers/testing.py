from windvane.standard.triggers.testing import FailureTrigger, SuccessTrigger

__all__ = ["FailureTrigger", "SuccessTrigger"]
