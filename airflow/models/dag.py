from windvane.sdk.decorators.dag import dag
from windvane.sdk.definitions.dag import DAG

__all__ = ["DAG", "dag"]
