"""The plugins as plain data, for a server, which never imports them."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from windvane.sdk.plugins.registry import plugins


class PluginInfo(Struct):
    name: str
    source: str
    macros: list[str]
    listeners: list[str]
    timetables: list[str]
    operator_extra_links: list[str]
    global_operator_extra_links: list[str]


class PluginError(Struct):
    source: str
    error: str


class Inventory(Struct):
    plugins: list[PluginInfo]
    errors: list[PluginError]


def take_inventory() -> Inventory:
    registry = plugins()
    return Inventory(
        [
            PluginInfo(
                name,
                str(registry.origins[name]),
                *(_names(getattr(plugin, part)) for part in PluginInfo.__struct_fields__[2:]),
            )
            for name, plugin in registry.plugins.items()
        ],
        [PluginError(str(origin), error) for origin, error in registry.broken.items()],
    )


def _names(parts: Iterable[Any]) -> list[str]:
    return [getattr(part, "__name__", type(part).__name__) for part in parts]
