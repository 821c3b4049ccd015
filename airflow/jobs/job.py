from windvane.sdk.tables import Job

__all__ = ["Job"]
