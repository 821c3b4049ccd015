"""The classes that users' own triggers are written with."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from windvane.sdk.logging_mixin import LoggingMixin


@dataclass
class TriggerEvent:
    payload: Any


class BaseTrigger(ABC, LoggingMixin):
    """Waits, without blocking, for something to happen."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__()

    @abstractmethod
    def serialize(self) -> tuple[str, dict[str, Any]]:
        """The class's import path, and the arguments that build this trigger again."""

    @abstractmethod
    def run(self) -> AsyncIterator[TriggerEvent]:
        """An async generator that yields once the wait is over."""

    async def cleanup(self) -> None:
        """Release what `run` holds, however it ended."""
        return
