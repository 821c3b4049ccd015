from windvane.sdk.decorators.dag import dag
from windvane.sdk.definitions.dag import DAG
from windvane.sdk.execution.dag_run import DagRun
from windvane.sdk.metadata import DagModel
from windvane.sdk.tables import DagTag
from windvane.states import RunState as DagRunState

__all__ = ["DAG", "DagModel", "DagRun", "DagRunState", "DagTag", "dag"]
