from windvane.sdk.execution.accessors import ConnectionAccessor, VariableAccessor
from windvane.sdk.execution.context import KNOWN_CONTEXT_KEYS, Context, context_merge

__all__ = ["KNOWN_CONTEXT_KEYS", "ConnectionAccessor", "Context", "VariableAccessor", "context_merge"]
