from windvane.sdk.tables import Trigger

__all__ = ["Trigger"]
