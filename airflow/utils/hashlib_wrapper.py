from windvane.sdk.utilities import md5

__all__ = ["md5"]
