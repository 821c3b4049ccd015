from windvane.sdk.definitions.operator import BaseOperator as Operator
from windvane.sdk.execution.dag_run import DagRun as DagRunProtocol
from windvane.sdk.execution.task_instance import TaskInstance as RuntimeTaskInstanceProtocol
from windvane.sdk.execution.task_instance import TaskInstanceKey

__all__ = ["DagRunProtocol", "Operator", "RuntimeTaskInstanceProtocol", "TaskInstanceKey"]
