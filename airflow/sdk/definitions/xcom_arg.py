from windvane.sdk.definitions.xcom_arg import XComArg
from windvane.sdk.definitions.xcom_arg import XComArg as PlainXComArg

__all__ = ["PlainXComArg", "XComArg"]
