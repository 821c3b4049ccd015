from windvane.sdk.tables import ParseImportError
from windvane.sdk.tables import ParseImportError as ImportError

__all__ = ["ImportError", "ParseImportError"]
