"""Which hook serves each type of connection, according to the installed providers."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from windvane.sdk.exceptions import AirflowException

_BUILT_IN = {
    "fs": "windvane.standard.hooks.filesystem.FSHook",
    "package_index": "windvane.standard.hooks.package_index.PackageIndexHook",
}


def hook_class_for(conn_type: str | None) -> Any:
    path = _hook_paths().get(conn_type or "")
    if path is None:
        raise AirflowException(
            f"No installed provider has a hook for connections of type {conn_type!r}. "
            "Install its provider, or correct the connection's type."
        )
    return resolve_name(path)


@cache
def _hook_paths() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow to import, and few tasks get here

    return _BUILT_IN | {
        entry["connection-type"]: entry["hook-class-name"]
        for provider in entry_points(group="apache_airflow_provider")
        for entry in provider.load()().get("connection-types", ())
    }
