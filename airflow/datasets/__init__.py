from windvane.sdk.assets.asset import AssetAlias as DatasetAlias
from windvane.sdk.assets.asset import AssetAll as DatasetAll
from windvane.sdk.assets.asset import AssetAny as DatasetAny
from windvane.sdk.assets.asset import BaseAsset as BaseDataset
from windvane.sdk.assets.asset import Dataset

__all__ = ["BaseDataset", "Dataset", "DatasetAlias", "DatasetAll", "DatasetAny"]
