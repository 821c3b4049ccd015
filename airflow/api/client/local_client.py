from windvane.sdk.metadata import Client

__all__ = ["Client"]
