from windvane.standard.operators.smooth import SmoothOperator

__all__ = ["SmoothOperator"]
