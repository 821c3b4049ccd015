from airflow import __version__
from windvane.sdk import macros, timezone
from windvane.sdk.configuration import conf
from windvane.sdk.connection import Connection
from windvane.sdk.decorators.dag import dag
from windvane.sdk.decorators.registry import task
from windvane.sdk.decorators.task_group import task_group
from windvane.sdk.definitions.chains import chain, chain_linear, cross_downstream
from windvane.sdk.definitions.dag import DAG
from windvane.sdk.definitions.links import EdgeModifier, Label
from windvane.sdk.definitions.operator import BaseOperator
from windvane.sdk.definitions.params import Param, ParamsDict
from windvane.sdk.definitions.rules import TriggerRule, WeightRule
from windvane.sdk.definitions.task_group import TaskGroup
from windvane.sdk.definitions.xcom_arg import XComArg
from windvane.sdk.execution.context import Context, get_current_context
from windvane.sdk.execution.parsing_context import get_parsing_context
from windvane.sdk.execution.task_instance import TaskInstance
from windvane.sdk.execution.xcom_backend import BaseXCom
from windvane.sdk.hook import BaseHook
from windvane.sdk.missing import (
    AsyncCallback,
    BaseDeadlineReference,
    CronPartitionTimetable,
    DeadlineAlert,
    DeadlineReference,
    ExceptionRetryPolicy,
    ObjectStoragePath,
    PartitionedAtRuntime,
    RetryAction,
    RetryDecision,
    RetryPolicy,
    RetryRule,
    SyncCallback,
)
from windvane.sdk.notifier import BaseNotifier
from windvane.sdk.plugins.plugin import BaseOperatorLink
from windvane.sdk.state import TaskInstanceState
from windvane.sdk.templating import literal
from windvane.sdk.timetables.events import EventsTimetable
from windvane.sdk.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from windvane.sdk.timetables.trigger import (
    CronTriggerTimetable,
    DeltaTriggerTimetable,
    MultipleCronTriggerTimetable,
)
from windvane.sdk.variable import Variable
from windvane.standard.operators.branch import BaseBranchOperator, BranchMixIn
from windvane.standard.skipmixin import SkipMixin
from windvane.states import RunState as DagRunState

__all__ = [
    "DAG",
    "AsyncCallback",
    "BaseBranchOperator",
    "BaseDeadlineReference",
    "BaseHook",
    "BaseNotifier",
    "BaseOperator",
    "BaseOperatorLink",
    "BaseXCom",
    "BranchMixIn",
    "Connection",
    "Context",
    "CronDataIntervalTimetable",
    "CronPartitionTimetable",
    "CronTriggerTimetable",
    "DagRunState",
    "DeadlineAlert",
    "DeadlineReference",
    "DeltaDataIntervalTimetable",
    "DeltaTriggerTimetable",
    "EdgeModifier",
    "EventsTimetable",
    "ExceptionRetryPolicy",
    "Label",
    "MultipleCronTriggerTimetable",
    "ObjectStoragePath",
    "Param",
    "ParamsDict",
    "PartitionedAtRuntime",
    "RetryAction",
    "RetryDecision",
    "RetryPolicy",
    "RetryRule",
    "SkipMixin",
    "SyncCallback",
    "TaskGroup",
    "TaskInstance",
    "TaskInstanceState",
    "TriggerRule",
    "Variable",
    "WeightRule",
    "XComArg",
    "__version__",
    "chain",
    "chain_linear",
    "conf",
    "cross_downstream",
    "dag",
    "get_current_context",
    "get_parsing_context",
    "literal",
    "macros",
    "task",
    "task_group",
    "timezone",
]
