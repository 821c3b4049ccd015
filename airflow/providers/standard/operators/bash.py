from windvane.standard.operators.bash import BashOperator

__all__ = ["BashOperator"]
