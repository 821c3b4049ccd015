"""A DAG as plain data: what a parser child hands over, and all that the servers know of users' code.

A spec is stored as JSON and hashed to tell versions apart, so it holds nothing that changes from
one parse to the next, and a new field needs a default. Durations are in seconds.
"""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

JsonText = str  # A user's value, from json.dumps with ASCII escapes: NUL and NaN survive any database.
Callback = Literal["success", "failure", "retry", "skipped"]


class Spec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


class TaskSpec(Spec, kw_only=True):
    task_id: str
    operator: str  # the name to show: "BashOperator", "@task"
    class_path: str = ""
    display_name: str | None = None
    owner: str = "airflow"
    doc_md: str | None = None
    group_id: str | None = None
    template_fields: tuple[str, ...] = ()

    downstream: tuple[str, ...] = ()  # sorted
    trigger_rule: str = "all_success"
    depends_on_past: bool = False
    ignore_first_depends_on_past: bool = False
    wait_for_downstream: bool = False
    start_date: datetime | None = None  # only where it differs from the DAG's
    end_date: datetime | None = None

    retries: int = 0
    retry_delay: float = 300.0
    retry_backoff: float = 0.0  # the factor between delays; 0 keeps them constant
    max_retry_delay: float | None = None
    execution_timeout: float | None = None

    pool: str = "default_pool"
    pool_slots: int = 1
    queue: str = "default"
    priority_weight: int = 1
    weight_rule: Literal["downstream", "upstream", "absolute"] = "downstream"
    max_active_tis_per_dag: int | None = None
    max_active_tis_per_dagrun: int | None = None

    callbacks: tuple[Callback, ...] = ()
    is_noop: bool = False  # has nothing to run, so the scheduler marks it successful
    skips_downstream: bool = False  # a branch or a short circuit: its choice is in the XCom `skipmixin_key`


class GroupSpec(Spec, kw_only=True):
    group_id: str
    label: str
    parent_id: str | None = None
    tooltip: str = ""


class EdgeLabel(Spec, kw_only=True):
    upstream: str
    downstream: str
    label: str


class ParamSpec(Spec, kw_only=True):
    default: JsonText | None = None  # None: a trigger must supply the value
    schema: JsonText = "{}"
    description: str | None = None


class ScheduleSpec(Spec, kw_only=True):
    timetable: str = "NullTimetable"
    arguments: dict[str, Any] = {}  # what rebuilds the timetable
    summary: str | None = None  # "0 6 * * *"
    description: str = ""
    timezone: str = "UTC"
    start_date: datetime | None = None  # the earliest of the DAG's and its tasks'
    end_date: datetime | None = None
    catchup: bool = False


class DagSpec(Spec, kw_only=True):
    dag_id: str
    tasks: tuple[TaskSpec, ...] = ()  # upstream first, otherwise in the order of definition
    groups: tuple[GroupSpec, ...] = ()  # parents first
    edge_labels: tuple[EdgeLabel, ...] = ()
    schedule: ScheduleSpec = ScheduleSpec()
    params: dict[str, ParamSpec] = {}

    display_name: str | None = None
    description: str | None = None
    doc_md: str | None = None
    tags: tuple[str, ...] = ()  # sorted

    max_active_runs: int = 16
    max_active_tasks: int = 16  # within one run
    dagrun_timeout: float | None = None
    is_paused_upon_creation: bool | None = None
    callbacks: tuple[Callback, ...] = ()


class ParsedFile(Spec, kw_only=True):
    """What came of executing one DAG file."""

    dags: tuple[DagSpec, ...] = ()
    error: str | None = None  # file, line, cause and cure, then the user's part of the traceback
    libraries: tuple[str, ...] = ()  # installed modules that it imported, for templates to preload
    helpers: tuple[str, ...] = ()  # the user's own files that it imported, whose edits call for a new parse
