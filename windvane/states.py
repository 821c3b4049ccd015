"""The states of task instances and runs, under Airflow's names."""

from enum import StrEnum


class TaskState(StrEnum):
    NONE = "none"  # Airflow's API spells this one null.
    SCHEDULED = "scheduled"
    QUEUED = "queued"
    RUNNING = "running"
    RESTARTING = "restarting"
    UP_FOR_RETRY = "up_for_retry"
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"
    UPSTREAM_FAILED = "upstream_failed"
    REMOVED = "removed"


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"


class RunType(StrEnum):
    MANUAL = "manual"
    SCHEDULED = "scheduled"


FAILED_STATES = frozenset({TaskState.FAILED, TaskState.UPSTREAM_FAILED})
FINISHED_STATES = FAILED_STATES | {TaskState.SUCCESS, TaskState.SKIPPED, TaskState.REMOVED}
UNFINISHED_STATES = frozenset(TaskState) - FINISHED_STATES
WAITING_STATES = frozenset({TaskState.NONE, TaskState.UP_FOR_RETRY})  # for the scheduler to decide on
STARTED_STATES = frozenset({TaskState.RUNNING, TaskState.RESTARTING})  # a try has begun and not ended
FINISHED_RUN_STATES = frozenset({RunState.SUCCESS, RunState.FAILED})
