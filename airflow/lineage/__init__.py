from windvane.sdk import old_paths
from windvane.sdk.lineage import AUTO

__all__ = ["AUTO"]

__getattr__ = old_paths.attributes_of(__name__)
