"""Airflow's database session. Tasks never see the database, so it can be passed around but not queried."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, Self, TypeVar

from windvane.sdk.unavailable import UnavailableAttributeError, unavailable

R = TypeVar("R")

INSTEAD = (
    "Tasks cannot reach its database. Use Variable, Connection.get, ti.xcom_pull, DagRun.find and the "
    "methods of dag_run, or the REST API for anything else."
)


class Session:
    explanation = f"Windvane has no SQLAlchemy session. {INSTEAD}"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __getattr__(self, name: str) -> NoReturn:
        raise UnavailableAttributeError(self.explanation)

    def close(self) -> None:
        """Nothing can have been opened or changed, so there is nothing to end."""

    commit = rollback = flush = close

    # `settings.Session` is also used without being called.
    query = execute = add = unavailable("SQLAlchemy session", INSTEAD)


NEW_SESSION: Any = None
create_session = Session
engine = unavailable("SQLAlchemy engine", INSTEAD)


def provide_session(function: Callable[..., R]) -> Callable[..., R]:
    """Code that only hands its session on, as to `xcom_pull`, works as it did."""
    parameters = list(inspect.signature(function).parameters)
    position = parameters.index("session") if "session" in parameters else len(parameters)

    @wraps(function)
    def with_session(*args: Any, **kwargs: Any) -> R:
        if len(args) <= position:
            kwargs.setdefault("session", Session())
        return function(*args, **kwargs)

    return with_session


def initdb(*args: Any, **kwargs: Any) -> None:
    """Tests call this first on Airflow. Here `DagBag` and `dag.test()` need no database to be prepared."""


resetdb = upgradedb = initdb
merge_conn = unavailable("merge_conn", "Set AIRFLOW_CONN_<ID> in the environment, or use the admin.")
