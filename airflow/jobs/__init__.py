from windvane.sdk.tables import Job as BaseJob

__all__ = ["BaseJob"]
