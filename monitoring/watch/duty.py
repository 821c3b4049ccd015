from collections.abc import Callable, Sequence
from dataclasses import dataclass

from orchestrator.models import Event


@dataclass(frozen=True)
class Reader:
    """Gets each event once, in the transaction that moves its bookmark.

    What it writes is therefore written once. What leaves the database belongs in `on_commit`.
    """

    name: str  # of its bookmark
    read: Callable[[Sequence[Event]], None]


@dataclass(frozen=True)
class Round:
    """Looks for what no event tells of, such as lateness. It must not wait for the network."""

    name: str
    make: Callable[[], None]
    every_seconds: float


Duty = Reader | Round
