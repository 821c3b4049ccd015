from windvane.sdk.object_storage.stores import ObjectStore, attach

__all__ = ["ObjectStore", "attach"]
