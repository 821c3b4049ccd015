from windvane.standard.operators.empty import EmptyOperator
from windvane.standard.operators.empty import EmptyOperator as DummyOperator

__all__ = ["DummyOperator", "EmptyOperator"]
