from windvane.sdk.missing import ObjectStoragePath

__all__ = ["ObjectStoragePath"]
