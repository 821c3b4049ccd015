from windvane.sdk.variable import Variable

__all__ = ["Variable"]
