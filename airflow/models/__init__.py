from windvane.limits import ID_LENGTH as ID_LEN
from windvane.sdk.connection import Connection
from windvane.sdk.definitions.dag import DAG
from windvane.sdk.definitions.operator import BaseOperator
from windvane.sdk.definitions.operator import BaseOperator as Operator
from windvane.sdk.definitions.params import Param
from windvane.sdk.execution.dag_run import DagRun
from windvane.sdk.execution.task_instance import TaskInstance
from windvane.sdk.variable import Variable
from windvane.standard.skipmixin import SkipMixin

__all__ = [
    "DAG",
    "ID_LEN",
    "BaseOperator",
    "Connection",
    "DagRun",
    "Operator",
    "Param",
    "SkipMixin",
    "TaskInstance",
    "Variable",
]
