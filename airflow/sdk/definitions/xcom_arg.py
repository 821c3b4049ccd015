from windvane.sdk.definitions.xcom_arg import XComArg
from windvane.sdk.definitions.xcom_arg import XComArg as PlainXComArg
from windvane.sdk.mapping.derived import ConcatXComArg, MapXComArg, ZipXComArg

__all__ = ["ConcatXComArg", "MapXComArg", "PlainXComArg", "XComArg", "ZipXComArg"]
