from windvane.sdk import old_paths
from windvane.sdk.missing import LocalFilesystemBackend

__all__ = ["LocalFilesystemBackend"]

__getattr__ = old_paths.attributes_of(__name__)
