"""The exceptions of the built-in operators and sensors."""

from windvane.sdk.exceptions import AirflowException


class DagIsPaused(AirflowException):
    def __init__(self, dag_id: str) -> None:
        super().__init__(f"DAG {dag_id!r} is paused, so its run would not start. Unpause it.")
        self.dag_id = dag_id


class AirflowExternalTaskSensorException(AirflowException): ...


class ExternalDagNotFoundError(AirflowExternalTaskSensorException): ...


class ExternalDagDeletedError(AirflowExternalTaskSensorException): ...


class ExternalTaskNotFoundError(AirflowExternalTaskSensorException): ...


class ExternalTaskGroupNotFoundError(AirflowExternalTaskSensorException): ...


class ExternalTaskFailedError(AirflowExternalTaskSensorException): ...


class ExternalTaskGroupFailedError(AirflowExternalTaskSensorException): ...


class ExternalDagFailedError(AirflowExternalTaskSensorException): ...


class DuplicateStateError(AirflowExternalTaskSensorException, ValueError): ...


class HITLTriggerEventError(Exception): ...


class HITLTimeoutError(HITLTriggerEventError): ...


class HITLRejectException(AirflowException): ...
