"""Features of Airflow that Windvane does not have. docs/compatibility.md lists them."""

from windvane.sdk.unavailable import unavailable

_RETRIES = "Use retries and retry_exponential_backoff, and raise AirflowFailException to stop early."
ExceptionRetryPolicy = unavailable("ExceptionRetryPolicy", _RETRIES)
RetryAction = unavailable("RetryAction", _RETRIES)
RetryDecision = unavailable("RetryDecision", _RETRIES)
RetryPolicy = unavailable("RetryPolicy", _RETRIES)
RetryRule = unavailable("RetryRule", _RETRIES)

_DEADLINES = "Use dagrun_timeout or execution_timeout, with an on_failure_callback."
AsyncCallback = unavailable("AsyncCallback", _DEADLINES)
BaseDeadlineReference = unavailable("BaseDeadlineReference", _DEADLINES)
DeadlineAlert = unavailable("DeadlineAlert", _DEADLINES)
DeadlineReference = unavailable("DeadlineReference", _DEADLINES)
SyncCallback = unavailable("SyncCallback", _DEADLINES)

_PARTITIONS = "Runs have no partition keys: use CronTriggerTimetable, and the run's logical date."
CronPartitionTimetable = unavailable("CronPartitionTimetable", _PARTITIONS)
PartitionedAtRuntime = unavailable("PartitionedAtRuntime", _PARTITIONS)

_SUBDAGS = "Airflow 3 removed SubDAGs too. Put the tasks in a TaskGroup."
SkippedStatePropagationOptions = unavailable("SkippedStatePropagationOptions", _SUBDAGS)
SubDagOperator = unavailable("SubDagOperator", _SUBDAGS)

ObjectStoragePath = unavailable("ObjectStoragePath", "Use the provider's hook, or fsspec, or pathlib.")
PriorityWeightStrategy = unavailable("PriorityWeightStrategy", "Use priority_weight and weight_rule.")
