from windvane.sdk.definitions.unset import NOTSET, ArgNotSet, is_arg_set

__all__ = ["NOTSET", "ArgNotSet", "is_arg_set"]
