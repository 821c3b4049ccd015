"""The grid's rows. They are joined by hand: a template would take seconds over 25,000 cells."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

from dashboard import links
from dashboard.formats import state_name
from orchestrator.models import DagRun
from windvane.spec import DagSpec, GroupSpec, TaskSpec
from windvane.states import TaskState

_ALARMING = (TaskState.FAILED, TaskState.UPSTREAM_FAILED, TaskState.UP_FOR_RETRY, TaskState.RUNNING)
_QUIET = (TaskState.NONE, TaskState.SUCCESS, TaskState.SKIPPED, TaskState.REMOVED)
_BETWEEN = tuple(state for state in TaskState if state not in _ALARMING + _QUIET)
URGENCY = [state.value for state in _ALARMING + _BETWEEN + _QUIET]  # of several, a cell shows the first
DEEPEST_INDENT = 6

_RANK = {state: rank for rank, state in enumerate(URGENCY)}
_STATE_ATTRIBUTES = {state: f'data-state="{state}" aria-label="{state_name(state)}"' for state in URGENCY}

States = Mapping[str, Mapping[int, Sequence[str]]]  # of the instances, by task id and then by run


class Row(NamedTuple):
    id: str
    label: str
    depth: int
    members: tuple[str, ...] | None = None  # of a group


def group_members(spec: DagSpec) -> dict[str, list[str]]:
    """The tasks in each group, however deep."""
    parents = {group.group_id: group.parent_id for group in spec.groups}
    members = defaultdict(list)
    for task in spec.tasks:
        group_id = task.group_id
        while group_id:
            members[group_id].append(task.task_id)
            group_id = parents[group_id]
    return members


def outline(spec: DagSpec, folded: Collection[str]) -> Iterator[Row]:
    """Tasks upstream first, with each group where its first task would stand."""
    members = group_members(spec)
    led_by: dict[str, list[GroupSpec]] = defaultdict(list)
    for group in spec.groups:
        if tasks := members[group.group_id]:
            led_by[tasks[0]].append(group)
    children: dict[str | None, list[GroupSpec | TaskSpec]] = defaultdict(list)
    for task in spec.tasks:
        children[task.group_id].append(task)
        for group in led_by[task.task_id]:
            children[group.parent_id].append(group)

    def rows(parent: str | None, depth: int) -> Iterator[Row]:
        for child in children[parent]:
            if isinstance(child, TaskSpec):
                label = child.task_id.removeprefix(f"{parent}.") if parent else child.task_id
                yield Row(child.task_id, child.display_name or label, depth)
                continue
            yield Row(child.group_id, child.label, depth, tuple(members[child.group_id]))
            if child.group_id not in folded:
                yield from rows(child.group_id, depth + 1)

    return rows(None, 0)


def draw(
    rows: Iterable[Row],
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
                f'<button class="fold" hx-get="{escape(toggle_link(row.id))}" title="{name}" id="fold-{name}" '
                f'aria-expanded="{str(row.id not in folded).lower()}">{label}</button>'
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
    present = sorted(set(states), key=_RANK.__getitem__)
    tally = ", ".join(f"{states.count(state)} {state_name(state)}" for state in present)
    return f'{start}{target} data-state="{present[0]}" aria-label="{tally}" data-count="{len(states)}"></a>'


def _merged(tasks: Iterable[Mapping[int, Sequence[str]]]) -> dict[int, list[str]]:
    merged: dict[int, list[str]] = defaultdict(list)
    for by_run in tasks:
        for run, states in by_run.items():
            merged[run] += states
    return merged
