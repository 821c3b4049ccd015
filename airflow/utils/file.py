from tempfile import TemporaryDirectory

from windvane.sdk.utilities import mkdirs

__all__ = ["TemporaryDirectory", "mkdirs"]
