from windvane.sdk.providers.deprecation import add_deprecated_classes

__all__ = ["add_deprecated_classes"]
