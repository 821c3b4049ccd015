"""The grid's rows. They are joined by hand: a template would take seconds over 25,000 cells."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from html import escape

from dashboard import links, urgency
from dashboard.formats import state_name
from dashboard.outline import Entry
from orchestrator.models import DagRun

DEEPEST_INDENT = 6

_STATE_ATTRIBUTES = {
    state: f'data-state="{state}" aria-label="{state_name(state)}"' for state in urgency.URGENCY
}

States = Mapping[str, Mapping[int, Sequence[str]]]  # of the instances, by task id and then by run


def draw(
    rows: Iterable[Entry],
    runs: Sequence[DagRun],
    states: States,
    folded: Collection[str],
    toggle_link: Callable[[str], str],
) -> dict[str, str]:
    """HTML by element id. Links are relative to the DAG's page."""
    columns = [
        (run.pk, f'<a data-run="{escape(run.run_id)}" tabindex="-1" href="runs/{links.segment(run.run_id)}/')
        for run in runs
    ]
    drawn = {}
    for row in rows:
        name, label, step = escape(row.id), escape(row.label), links.segment(row.id)
        if row.members is None:
            element_id, by_run = f"task-{name}", states.get(row.id, {})
            heading = f'<span title="{name}">{label}</span>'
            target = f'tasks/{step}/" data-task="{name}"'
        else:
            element_id, by_run = f"group-{name}", _merged(states.get(task, {}) for task in row.members)
            heading = (
                f'<button class="fold" hx-get="{escape(toggle_link(row.id))}" title="{name}" '
                f'id="fold-{name}" aria-expanded="{str(row.id not in folded).lower()}">{label}</button>'
            )
            target = f'?group={step}" data-group="{name}"'
        cells = "".join([_cell(start, target, by_run.get(run)) for run, start in columns])
        drawn[element_id] = (
            f'<div class="grid-row" id="{element_id}" role="group" aria-label="{name}">'
            f'<div class="grid-label depth-{min(row.depth, DEEPEST_INDENT)}">{heading}</div>{cells}</div>'
        )
    return drawn


def _cell(start: str, target: str, states: Sequence[str] | None) -> str:
    if not states:
        return "<i></i>"
    if len(states) == 1:
        return f"{start}{target} {_STATE_ATTRIBUTES[states[0]]}></a>"
    counts = urgency.tally(states)
    summary = (
        f'data-state="{counts[0][0]}" aria-label="{urgency.in_words(counts)}" data-count="{len(states)}"'
    )
    return f"{start}{target} {summary}></a>"


def _merged(tasks: Iterable[Mapping[int, Sequence[str]]]) -> dict[int, list[str]]:
    merged: dict[int, list[str]] = defaultdict(list)
    for by_run in tasks:
        for run, states in by_run.items():
            merged[run] += states
    return merged
