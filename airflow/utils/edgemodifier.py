from windvane.sdk.definitions.links import EdgeModifier, Label

__all__ = ["EdgeModifier", "Label"]
