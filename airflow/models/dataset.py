from windvane.sdk.assets.events import AssetEvent as DatasetEvent
from windvane.sdk.tables import AssetModel as DatasetModel

__all__ = ["DatasetEvent", "DatasetModel"]
