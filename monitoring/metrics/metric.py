"""The declaration of a Prometheus metric."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Labels = tuple[str, ...]

DECLARED: dict[str, "Metric"] = {}


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    kind: Literal["counter", "gauge", "histogram", "summary"]
    labels: Labels
    help: str
    buckets: tuple[float, ...] = ()  # a histogram's upper bounds
    always: tuple[Labels, ...] = ()  # series that are there, as zeros, when there is nothing to count

    def __post_init__(self) -> None:
        DECLARED[self.name] = self

    def __call__(self, value: float, *labels: str) -> "Sample":
        return Sample(self, labels, value)


class Sample(NamedTuple):
    """A gauge's value, a counter's increase, or one observation."""

    metric: Metric
    labels: Labels
    value: float
