from windvane.sdk.assets.events import AssetEvent
from windvane.sdk.tables import AssetModel

__all__ = ["AssetEvent", "AssetModel"]
