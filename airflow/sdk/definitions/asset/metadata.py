from windvane.sdk.assets.outlets import Metadata

__all__ = ["Metadata"]
