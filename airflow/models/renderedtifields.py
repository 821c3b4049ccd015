from windvane.sdk.tables import RenderedTaskInstanceFields

__all__ = ["RenderedTaskInstanceFields"]
