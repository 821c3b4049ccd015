from windvane.sdk.json_coding import deserialize
from windvane.sdk.serde import serialize

__all__ = ["deserialize", "serialize"]
