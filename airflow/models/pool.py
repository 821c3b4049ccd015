from windvane.sdk.tables import Pool

__all__ = ["Pool"]
