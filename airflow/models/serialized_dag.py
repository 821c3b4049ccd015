from windvane.sdk.tables import SerializedDagModel

__all__ = ["SerializedDagModel"]
