from windvane.sdk.connection import Connection

__all__ = ["Connection"]
