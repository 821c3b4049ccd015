from windvane.sdk.plugins.plugin import hookimpl

__all__ = ["hookimpl"]
