"""The classes that secrets backends are written with."""

import os

from windvane.sdk import connection_forms, lookup
from windvane.sdk.connection import Connection


class BaseSecretsBackend:
    """Each method gives None for a name that the backend does not have."""

    @staticmethod
    def build_path(path_prefix: str, secret_id: str, sep: str = "/") -> str:
        return f"{path_prefix}{sep}{secret_id}"

    def get_conn_value(self, conn_id: str) -> str | None:
        """The connection as a URI or as JSON."""
        return None

    def deserialize_connection(self, conn_id: str, value: str) -> Connection:
        return Connection.from_info(connection_forms.parse(conn_id, value.strip()))

    def get_connection(self, conn_id: str) -> Connection | None:
        value = self.get_conn_value(conn_id=conn_id)
        return self.deserialize_connection(conn_id, value) if value else None

    def get_variable(self, key: str) -> str | None:
        return None

    def get_config(self, key: str) -> str | None:
        return None


class EnvironmentVariablesBackend(BaseSecretsBackend):
    def get_conn_value(self, conn_id: str) -> str | None:
        return os.environ.get(lookup.connection_name(conn_id))

    def get_variable(self, key: str) -> str | None:
        return lookup.Environment().variable(key)


class MetastoreBackend(BaseSecretsBackend):
    def get_connection(self, conn_id: str) -> Connection | None:
        info = lookup.Database().connection(conn_id)
        return Connection.from_info(info) if info else None

    def get_variable(self, key: str) -> str | None:
        return lookup.Database().variable(key)
