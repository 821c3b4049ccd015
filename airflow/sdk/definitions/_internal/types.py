from windvane.sdk.definitions.unset import NOTSET, SET_DURING_EXECUTION, ArgNotSet, is_arg_set

__all__ = ["NOTSET", "SET_DURING_EXECUTION", "ArgNotSet", "is_arg_set"]
