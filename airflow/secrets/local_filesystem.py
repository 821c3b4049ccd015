from windvane.sdk.missing import LocalFilesystemBackend

__all__ = ["LocalFilesystemBackend"]
