from tempfile import TemporaryDirectory

from windvane.sdk.dagbag import list_py_file_paths
from windvane.sdk.utilities import mkdirs

__all__ = ["TemporaryDirectory", "list_py_file_paths", "mkdirs"]
