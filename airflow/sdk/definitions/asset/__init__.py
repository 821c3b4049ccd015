from windvane.sdk.assets.asset import (
    Asset,
    AssetAlias,
    AssetAll,
    AssetAny,
    AssetBooleanCondition,
    AssetNameRef,
    AssetRef,
    AssetUriRef,
    AssetWatcher,
    BaseAsset,
    Dataset,
    Model,
)
from windvane.sdk.missing import AssetAccessControl

__all__ = [
    "Asset",
    "AssetAccessControl",
    "AssetAlias",
    "AssetAll",
    "AssetAny",
    "AssetBooleanCondition",
    "AssetNameRef",
    "AssetRef",
    "AssetUriRef",
    "AssetWatcher",
    "BaseAsset",
    "Dataset",
    "Model",
]
