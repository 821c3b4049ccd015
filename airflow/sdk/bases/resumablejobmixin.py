from windvane.sdk.resumable import ResumableJobMixin

__all__ = ["ResumableJobMixin"]
