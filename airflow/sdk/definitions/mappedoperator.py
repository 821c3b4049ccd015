from windvane.sdk.mapping.operator import MappedOperator, OperatorPartial

__all__ = ["MappedOperator", "OperatorPartial"]
