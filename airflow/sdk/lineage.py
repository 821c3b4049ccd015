from windvane.sdk.lineage import (
    HookLineage,
    HookLineageCollector,
    HookLineageReader,
    get_hook_lineage_collector,
)
from windvane.sdk.lineage import HookLineageCollector as NoOpCollector

__all__ = [
    "HookLineage",
    "HookLineageCollector",
    "HookLineageReader",
    "NoOpCollector",
    "get_hook_lineage_collector",
]
