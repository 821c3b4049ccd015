from windvane.sdk.tables import SlaMiss

__all__ = ["SlaMiss"]
