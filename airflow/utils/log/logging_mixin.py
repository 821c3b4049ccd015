from windvane.sdk import old_paths
from windvane.sdk.logging_mixin import LoggingMixin, remove_escape_codes

__all__ = ["LoggingMixin", "remove_escape_codes"]

__getattr__ = old_paths.attributes_of(__name__)
