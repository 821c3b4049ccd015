from windvane.sdk.definitions.deadlines import AsyncCallback, Callback, SyncCallback

__all__ = ["AsyncCallback", "Callback", "SyncCallback"]
