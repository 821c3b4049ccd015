from windvane.sdk.object_storage.path import ObjectStoragePath
from windvane.sdk.object_storage.stores import attach, get_fs, has_fs

__all__ = ["ObjectStoragePath", "attach", "get_fs", "has_fs"]
