"""The base of operators that submit a job elsewhere and wait for it."""

from abc import ABC, abstractmethod
from typing import Any

from windvane.sdk.execution.context import Context


class ResumableJobMixin(ABC):
    """There is no task state store to keep a job's id in, so each try submits its own, `durable` or not."""

    external_id_key = "remote_job_id"

    def __init__(self, *, durable: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.durable = durable

    def execute_resumable(self, context: Context) -> Any:
        job = self.submit_job(context)
        self.poll_until_complete(job, context)
        return self.get_job_result(job, context)

    @abstractmethod
    def submit_job(self, context: Context) -> Any:
        """Start the job, and return its id."""

    @abstractmethod
    def poll_until_complete(self, external_id: Any, context: Context) -> None:
        """Return once the job has succeeded, and raise if it fails."""

    @abstractmethod
    def get_job_result(self, external_id: Any, context: Context) -> Any:
        """What the task returns."""
