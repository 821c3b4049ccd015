from windvane.sdk.definitions.operator import BaseOperator as Operator

__all__ = ["Operator"]
