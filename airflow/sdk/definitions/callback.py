from windvane.sdk.missing import AsyncCallback, SyncCallback

__all__ = ["AsyncCallback", "SyncCallback"]
