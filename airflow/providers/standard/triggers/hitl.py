from windvane.standard.operators.hitl import HITLTrigger

__all__ = ["HITLTrigger"]
