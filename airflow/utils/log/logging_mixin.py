from windvane.sdk.logging_mixin import LoggingMixin, remove_escape_codes

__all__ = ["LoggingMixin", "remove_escape_codes"]
