"""A run: how it stands, its timeline and its events."""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest
from django.utils import timezone

from dashboard import formats, links
from dashboard.live import Context, Fragment
from dashboard.pages import grid_rows
from dashboard.pages.serving import number
from orchestrator.logs import Log
from orchestrator.models import DagRun, Event, TaskInstance
from windvane.states import FINISHED_STATES, TaskState

PAGE_SIZE = 100
FAILURES_SHOWN = 5
EVENTS_SHOWN = 50
CALLBACK_LOG_BYTES = 32 * 1024
THINNEST_BAR = 0.8  # percent, so that a brief task can be seen


def detail(request: HttpRequest, run: DagRun) -> Context:
    only = {name: request.GET.get(name, "") for name in ("task", "group")}
    return {
        "detail": "dashboard/run/detail.html",
        "run": run,
        "own_url": links.run(run.dag_id, run.run_id),
        "selection": {"run": run.run_id, **only},
        "summary": RunSummary(run.dag_id, run.run_id),
        "timeline": Timeline(run.dag_id, run.run_id, **only, page=number(request, "page", 1, least=1)),
        "events": RunEvents(run.dag_id, run.run_id),
    }


class RunFragment(Fragment, frozen=True):
    requires = ("view_dag", "view_dagrun", "view_taskinstance")

    dag_id: str
    run_id: str

    def concerns(self, event: Event) -> bool:
        return event.dag_id == self.dag_id and event.run_id in (self.run_id, "")

    def run(self) -> DagRun:
        return DagRun.objects.get(dag_id=self.dag_id, run_id=self.run_id)


class RunSummary(RunFragment, frozen=True):
    template = "dashboard/run/summary.html"

    def context(self) -> Context:
        run = self.run()
        counts = Counter(dict(run.task_instances.values_list("state").annotate(Count("id"))))
        failed = run.task_instances.filter(state=TaskState.FAILED).order_by("end_date")
        return {
            "run": run,
            "version": run.dag.versions.values_list("number", flat=True).get(pk=run.version_id),
            "counts": [(state, counts[state]) for state in grid_rows.URGENCY if counts[state]],
            "failures": failed[:FAILURES_SHOWN],
            "conf": formats.readable_json(run.conf) if run.conf != "{}" else "",
            "callback_log": Log.of_run(run).read(-CALLBACK_LOG_BYTES).text,
        }


class Bar(NamedTuple):
    x: str
    width: str


class Axis(NamedTuple):
    start: datetime
    end: datetime

    def bar(self, start: datetime | None, end: datetime | None) -> Bar | None:
        if start is None:
            return None
        left, right = self._percent(start), self._percent(end or self.end)
        return Bar(f"{min(left, 100 - THINNEST_BAR):.1f}%", f"{max(right - left, THINNEST_BAR):.1f}%")

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()

    def _percent(self, moment: datetime) -> float:
        return 100 * (moment - self.start).total_seconds() / self.seconds if self.seconds > 0 else 0


class Timeline(RunFragment, frozen=True):
    template = "dashboard/run/timeline.html"

    task: str = ""
    group: str = ""
    page: int = 1

    def good_for(self, context: Context) -> float:
        return 60 if context["run"].end_date else 1

    def context(self) -> Context:
        run = self.run()
        instances = run.task_instances.order_by("id")
        if self.task:
            instances = instances.filter(task_id=self.task).order_by("map_index")
        if self.group:
            instances = instances.filter(task_id__in=grid_rows.group_members(run.graph.spec)[self.group])
        shown = Paginator(instances, PAGE_SIZE).get_page(self.page)
        axis = _axis(run, list(shown))
        rows = [(ti, _waiting(axis, ti), axis.bar(ti.start_date, ti.end_date)) for ti in shown]
        filters = links.run(self.dag_id, self.run_id) + links.query(task=self.task, group=self.group)
        return {"run": run, "rows": rows, "page": shown, "axis": axis, "filters": filters}


class RunEvents(RunFragment, frozen=True):
    template = "dashboard/run/events.html"

    def context(self) -> Context:
        events = Event.objects.filter(dag_id=self.dag_id, run_id=self.run_id, task_id="")
        return {"events": list(events.order_by("-id")[:EVENTS_SHOWN])[::-1]}


def _axis(run: DagRun, instances: list[TaskInstance]) -> Axis:
    # Not the run's own dates: clearing one task resets those, while the others keep theirs.
    moments = [at for ti in instances for at in (ti.scheduled_at, ti.start_date, ti.end_date) if at]
    if any(ti.state not in FINISHED_STATES for ti in instances) and moments and not run.end_date:
        moments.append(timezone.now())
    return Axis(min(moments, default=run.queued_at), max(moments, default=run.queued_at))


def _waiting(axis: Axis, ti: TaskInstance) -> Bar | None:
    started = ti.start_date or ti.end_date
    is_from_earlier_try = started and ti.scheduled_at and started < ti.scheduled_at
    return axis.bar(ti.scheduled_at, None if is_from_earlier_try else started)
