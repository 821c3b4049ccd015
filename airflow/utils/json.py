from windvane.sdk import old_paths
from windvane.sdk.json_coding import XComDecoder, XComEncoder

__all__ = ["XComDecoder", "XComEncoder"]

__getattr__ = old_paths.attributes_of(__name__)
