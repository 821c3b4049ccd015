from windvane.sdk.templating import literal

__all__ = ["literal"]
