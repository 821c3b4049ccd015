"""The questions that users' code may put to the installation. A call's base class names its reply."""

from typing import Any, ClassVar, Generic, TypeVar, get_args

from windvane.protocol import Message, RunInfo, TaskInfo
from windvane.spec import JsonText

Reply = TypeVar("Reply")


class Call(Message, Generic[Reply]):
    writes: ClassVar[bool] = False

    @classmethod
    def reply_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class ConnectionInfo(Message, kw_only=True):
    conn_id: str
    conn_type: str | None = None
    description: str | None = None
    host: str | None = None
    login: str | None = None
    password: str | None = None
    schema: str | None = None
    port: int | None = None
    extra: str | None = None


class XComInfo(Message, kw_only=True):
    task_id: str
    map_index: int
    value: JsonText


class GetVariable(Call[str | None], kw_only=True):
    key: str


class SetVariable(Call[None], kw_only=True):
    writes = True
    key: str
    value: str
    description: str | None = None


class DeleteVariable(Call[None], kw_only=True):
    writes = True
    key: str


class GetConnection(Call[ConnectionInfo | None], kw_only=True):
    conn_id: str


class GetXComs(Call[list[XComInfo]], kw_only=True):
    """The matching XComs of one run, by task id and map index."""

    dag_id: str
    run_id: str
    key: str
    task_ids: tuple[str, ...] | None = None  # None: any task, the latest written first
    map_indexes: tuple[int, ...] | None = None
    include_prior_dates: bool = False  # for each task, from the latest run up to this one that has any


class SetXCom(Call[None], kw_only=True):
    """Always for the caller's own task instance."""

    writes = True
    key: str
    value: JsonText


class GetPreviousRun(Call[RunInfo | None], kw_only=True):
    """The run that comes before this one by logical date."""

    dag_id: str
    run_id: str
    state: str | None = None


class GetTaskInstances(Call[list[TaskInfo]], kw_only=True):
    dag_id: str
    run_id: str
    task_ids: tuple[str, ...] | None = None


def call_named(name: str) -> type[Call[Any]] | None:
    return next((call for call in Call.__subclasses__() if call.__name__ == name), None)
