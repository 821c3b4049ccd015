from windvane.sdk.execution.context import KNOWN_CONTEXT_KEYS, Context, context_merge, get_current_context
from windvane.sdk.execution.parsing_context import AirflowParsingContext, get_parsing_context

__all__ = [
    "KNOWN_CONTEXT_KEYS",
    "AirflowParsingContext",
    "Context",
    "context_merge",
    "get_current_context",
    "get_parsing_context",
]
