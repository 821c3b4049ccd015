from windvane.sdk.definitions.operator import BaseOperator as AbstractOperator

__all__ = ["AbstractOperator"]
