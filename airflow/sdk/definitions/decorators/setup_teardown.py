from windvane.sdk.decorators.setup_teardown import setup_task, teardown_task
from windvane.sdk.definitions.setup_teardown import ContextWrapper
from windvane.sdk.definitions.setup_teardown import ContextWrapper as context_wrapper

__all__ = ["ContextWrapper", "context_wrapper", "setup_task", "teardown_task"]
