from windvane.sdk.assets.asset import AssetAccessControl

__all__ = ["AssetAccessControl"]
