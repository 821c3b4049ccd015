from windvane.sdk import old_paths
from windvane.sdk.missing import ObjectStoragePath

__all__ = ["ObjectStoragePath"]

__getattr__ = old_paths.attributes_of(__name__)
