from windvane.sdk.tables import Base

__all__ = ["Base"]
