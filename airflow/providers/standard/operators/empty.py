from windvane.standard.operators.empty import EmptyOperator

__all__ = ["EmptyOperator"]
