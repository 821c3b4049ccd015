from windvane.standard.operators.email import EmailOperator

__all__ = ["EmailOperator"]
