from windvane.sdk.annotations import Callback as TaskStateChangeCallback
from windvane.sdk.definitions.operator import BaseOperator as AbstractOperator

__all__ = ["AbstractOperator", "TaskStateChangeCallback"]
