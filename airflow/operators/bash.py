from windvane.sdk import old_paths
from windvane.standard.operators.bash import BashOperator

__all__ = ["BashOperator"]

__getattr__ = old_paths.attributes_of(__name__)
