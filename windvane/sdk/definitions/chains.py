"""Helpers that draw many edges at once."""

from itertools import pairwise

from windvane.sdk.definitions.links import Linkable, Linkables, link, linkables


def chain(*tasks: Linkables) -> None:
    """Run the steps in order. Two neighbouring lists are joined item by item."""
    steps = [step if isinstance(step, Linkable) else linkables(step) for step in tasks]
    for before, after in pairwise(steps):
        if isinstance(before, Linkable) or isinstance(after, Linkable):
            link(before, after)
        elif len(before) == len(after):
            for pair in zip(before, after, strict=True):
                link(*pair)
        else:
            raise ValueError(
                f"chain() joins neighbouring lists item by item, but these have {len(before)} and "
                f"{len(after)} items. To join every item to every other, use chain_linear()."
            )


def chain_linear(*elements: Linkables) -> None:
    """Run the steps in order. Every item of a list waits for every item of the step before."""
    for before, after in pairwise(map(linkables, elements)):
        link(before, after)


def cross_downstream(from_tasks: Linkables, to_tasks: Linkables) -> None:
    """Make each of `to_tasks` wait for all of `from_tasks`."""
    link(from_tasks, to_tasks)
