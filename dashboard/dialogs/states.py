"""Clearing and marking. Each dialog lists what it would touch, anew whenever a choice changes."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize

from dashboard import links
from dashboard.dialogs.answering import Done, answer
from dashboard.live import Context
from dashboard.pages.serving import page
from orchestrator.actions import clearing, marking
from orchestrator.actions.finding import find_run, find_task_instance
from orchestrator.actions.selecting import select
from orchestrator.models import DagRun, TaskInstance
from windvane.states import FINISHED_STATES, RunState, TaskState

PREVIEWED = 100
REACH = ("upstream", "downstream", "past", "future")


class Choices(forms.Form):
    # An unticked box sends nothing, so this tells "all unticked" from "not asked yet".
    asked = forms.BooleanField(widget=forms.HiddenInput, initial=True, required=False)

    def __init__(self, request: HttpRequest) -> None:
        data = request.POST if request.method == "POST" else request.GET
        super().__init__(data if request.method == "POST" or "asked" in data else None)

    def ticked(self, *names: str) -> dict[str, bool]:
        return {name: bool(self[name].value()) for name in names}


def _box(label: str, initial: bool = False) -> forms.BooleanField:
    return forms.BooleanField(label=label, initial=initial, required=False)


def _states(*states: str) -> forms.ChoiceField:
    choices = [(str(state), str(state)) for state in states]
    return forms.ChoiceField(choices=choices, initial=choices[0][0], widget=forms.RadioSelect)


class Reach(Choices):
    downstream = _box("Downstream")
    upstream = _box("Upstream")
    past = _box("Earlier runs")
    future = _box("Later runs")


class ClearRun(Choices):
    only_failed = _box("Only failed tasks")
    latest_version = _box("Use the DAG's latest version", initial=True)


class ClearTask(ClearRun, Reach):
    downstream = _box("Downstream", initial=True)


class MarkTask(Reach):
    state = _states(*marking.MARKS)


class MarkRun(Choices):
    state = _states(RunState.SUCCESS, RunState.FAILED)


@page("view_taskinstance", "change_taskinstance")
def clear_task(request: HttpRequest, **ids: Any) -> HttpResponse:
    ti, form = find_task_instance(**ids), ClearTask(request)
    chosen = select(ti.dag_run, [(ti.task_id, ti.map_index)], **form.ticked(*REACH, "only_failed"))

    def act(actor: str) -> Done:
        return Done(
            f"Cleared {_tasks(clearing.clear(chosen, actor=actor, **form.ticked('latest_version')))}."
        )

    return answer(
        request, "clear.html", form, act, ti.get_absolute_url(), _preview(ti.label, ti.dag_run, chosen)
    )


@page("view_taskinstance", "change_dagrun")
def clear_run(request: HttpRequest, dag_id: str, run_id: str) -> HttpResponse:
    run, form = find_run(dag_id, run_id), ClearRun(request)

    def act(actor: str) -> Done:
        count = clearing.clear_run(run, actor=actor, **form.ticked("only_failed", "latest_version"))
        return Done(f"Cleared {_tasks(count)}.")

    preview = _preview("the run", run, select(run, **form.ticked("only_failed")))
    return answer(request, "clear.html", form, act, links.run(dag_id, run_id), preview)


@page("view_taskinstance", "change_taskinstance")
def mark_task(request: HttpRequest, **ids: Any) -> HttpResponse:
    ti, form = find_task_instance(**ids), MarkTask(request)
    state = form["state"].value()
    chosen = select(ti.dag_run, [(ti.task_id, ti.map_index)], **form.ticked(*REACH))

    def act(actor: str) -> Done:
        return Done(f"Marked {_tasks(marking.mark_tasks(chosen, TaskState(state), actor=actor))} {state}.")

    preview = _preview(ti.label, ti.dag_run, chosen.exclude(state=state) if _is_valid(form) else chosen)
    return answer(request, "mark.html", form, act, ti.get_absolute_url(), preview)


@page("view_taskinstance", "change_dagrun")
def mark_run(request: HttpRequest, dag_id: str, run_id: str) -> HttpResponse:
    run, form = find_run(dag_id, run_id), MarkRun(request)
    state = form["state"].value()

    def act(actor: str) -> Done:
        marking.mark_run(run, RunState(state), actor=actor)
        return Done(f"Marked the run {state}.")

    untouched = FINISHED_STATES if state == RunState.FAILED else {TaskState.SUCCESS, TaskState.REMOVED}
    preview = _preview("the run", run, select(run).exclude(state__in=untouched))
    return answer(request, "mark.html", form, act, links.run(dag_id, run_id), preview | {"is_run": True})


def _is_valid(form: Choices) -> bool:
    return not form.is_bound or form.is_valid()


def _preview(subject: str, run: DagRun, touched: QuerySet[TaskInstance]) -> Context:
    count = touched.count()
    return {
        "subject": subject,
        "run": run,
        "touched": touched[:PREVIEWED],
        "count": count,
        "more": max(count - PREVIEWED, 0),
    }


def _tasks(count: int) -> str:
    return f"{count:,} task{pluralize(count)}"
