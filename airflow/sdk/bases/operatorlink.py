from windvane.sdk.plugins.plugin import BaseOperatorLink

__all__ = ["BaseOperatorLink"]
