"""Where Variables and Connections come from. The first source that has one wins."""

import os
from typing import Protocol

from windvane.calls import ConnectionInfo, GetConnection, GetVariable
from windvane.sdk import connection_forms
from windvane.sdk.exceptions import AirflowException
from windvane.sdk.host import current_host


class Source(Protocol):
    def variable(self, key: str) -> str | None: ...

    def connection(self, conn_id: str) -> ConnectionInfo | None: ...


class Environment:
    def variable(self, key: str) -> str | None:
        return os.environ.get(variable_name(key))

    def connection(self, conn_id: str) -> ConnectionInfo | None:
        text = os.environ.get(connection_name(conn_id), "").strip()
        try:
            return connection_forms.parse(conn_id, text) if text else None
        except ValueError as error:
            raise AirflowException(f"{connection_name(conn_id)} cannot be read. {error}") from None


class Database:
    def variable(self, key: str) -> str | None:
        return current_host().ask(GetVariable(key=key))

    def connection(self, conn_id: str) -> ConnectionInfo | None:
        return current_host().ask(GetConnection(conn_id=conn_id))


SOURCES: tuple[Source, ...] = (Environment(), Database())


def find_variable(key: str) -> str | None:
    return next((text for source in SOURCES if (text := source.variable(key)) is not None), None)


def find_connection(conn_id: str) -> ConnectionInfo | None:
    return next((info for source in SOURCES if (info := source.connection(conn_id)) is not None), None)


def variable_name(key: str) -> str:
    return f"AIRFLOW_VAR_{key.upper()}"


def connection_name(conn_id: str) -> str:
    return f"AIRFLOW_CONN_{conn_id.upper()}"
