"""Lineage, as DAG files and hooks declare it. Only assets are recorded, so all of this is carried along."""

from dataclasses import dataclass, field
from typing import Any

from windvane.sdk.logging_mixin import LoggingMixin

AUTO = "auto"


@dataclass
class File:
    url: str
    type_hint: str | None = None


@dataclass(kw_only=True)
class User:
    email: str
    first_name: str | None = None
    last_name: str | None = None


@dataclass(kw_only=True)
class Tag:
    tag_name: str


@dataclass(kw_only=True)
class Column:
    name: str
    data_type: str
    description: str | None = None
    tags: list[Tag] = field(default_factory=list)


@dataclass(kw_only=True)
class Table:
    database: str
    cluster: str
    name: str
    description: str | None = None
    type_hint: str | None = None
    tags: list[Tag] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    owners: list[User] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass
class HookLineage:
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    extra: list[Any] = field(default_factory=list)


class HookLineageCollector:
    """Keeps nothing, as on an Airflow where no plugin reads lineage."""

    has_collected = False
    _extra = ()  # without which providers patch this class for an older Airflow

    def add_input_asset(self, *args: Any, **kwargs: Any) -> None:
        pass

    add_output_asset = add_input_dataset = add_output_dataset = add_extra = create_asset = add_input_asset

    @property
    def collected_assets(self) -> HookLineage:
        return HookLineage()

    collected_datasets = collected_assets


class HookLineageReader(LoggingMixin):
    def retrieve_hook_lineage(self) -> HookLineage:
        return HookLineage()


def get_hook_lineage_collector() -> HookLineageCollector:
    return HookLineageCollector()
