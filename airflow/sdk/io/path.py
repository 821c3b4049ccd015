from windvane.sdk.object_storage.path import ObjectStoragePath

__all__ = ["ObjectStoragePath"]
