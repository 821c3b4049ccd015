from windvane.sdk import old_paths
from windvane.sdk.definitions.ordering import check_cycle

__all__ = ["check_cycle"]

__getattr__ = old_paths.attributes_of(__name__)
