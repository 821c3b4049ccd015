"""How long a DAG's runs and tasks usually take, and what follows from that for one run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from statistics import median, quantiles
from typing import NamedTuple

from django.db.models import Count, Max, Min, Q
from django.utils import timezone

from orchestrator.models import DagRun, TaskInstance
from windvane.states import FAILED_STATES, UNFINISHED_STATES, RunState, TaskState

RUNS_COMPARED = 20
FEWEST_SAMPLES = 3
MOST_TASKS = 50_000  # instances in all the runs compared, so a very large run is compared with fewer
SLOWER_BY = 1.5
NOTICEABLE_SECONDS = 5


class Usual(NamedTuple):
    median: float
    high: float  # the 90th percentile

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Usual | None":
        if len(samples) < FEWEST_SAMPLES:
            return None
        return cls(median(samples), quantiles(samples, n=10, method="inclusive")[-1])

    def finds_slow(self, seconds: float) -> bool:
        """What often varies widely has to be further out."""
        return seconds > max(self.median * SLOWER_BY, self.median + NOTICEABLE_SECONDS, self.high)


class Course(NamedTuple):
    """One task in one run. A mapped task lasts from its first start to its last end."""

    dag_run: int
    task_id: str
    scheduled: datetime | None
    started: datetime | None
    ended: datetime | None
    resumes: datetime | None
    unfinished: int
    failed: int
    succeeded: int


class Habits(NamedTuple):
    durations: Mapping[str, Usual]  # by task, from its start
    spans: Mapping[str, float]  # with its wait for a slot, and nothing where it was skipped


class Slow(NamedTuple):
    task_id: str
    seconds: float
    usual: float
    is_over: bool


class Outlook(NamedTuple):
    usual: Usual | None  # of the whole run
    is_slow: bool
    slow_tasks: list[Slow]  # the most time lost first
    finishes: dict[str, datetime]  # when each unfinished task is expected to
    estimate: datetime | None


def outlook(run: DagRun) -> Outlook:
    now, others = timezone.now(), _compared_with(run)
    habits = _habits(tuple(others))
    courses = {course.task_id: course for course in _courses([run.pk])}
    usual = Usual.of([_seconds(start, end) for _, state, start, end in others if state == RunState.SUCCESS])
    goes_on = run.state == RunState.RUNNING and not run.dag.is_paused
    finishes = _finishes(run, courses, habits, now)
    return Outlook(
        usual=usual,
        is_slow=bool(usual and usual.finds_slow(_seconds(run.start_date, run.end_date or now))),
        slow_tasks=sorted(_slow(courses.values(), habits, now), key=lambda slow: slow.usual - slow.seconds),
        finishes=finishes,
        estimate=max(finishes.values(), default=now) if usual and goes_on else None,
    )


def usual_duration(ti: TaskInstance) -> Usual | None:
    """None for one instance of many, since their inputs differ."""
    return _habits(tuple(_compared_with(ti.dag_run))).durations.get(ti.task_id) if ti.map_index < 0 else None


Ended = tuple[int, str, datetime | None, datetime | None]  # a run's key, state, start and end


def _compared_with(run: DagRun) -> list[Ended]:
    """The latest runs to have ended before this one was queued."""
    count = max(min(RUNS_COMPARED, MOST_TASKS // max(run.task_instances.count(), 1)), FEWEST_SAMPLES)
    earlier = DagRun.objects.filter(dag_id=run.dag_id, run_after__lte=run.queued_at).exclude(pk=run.pk)
    ended = earlier.filter(state__in=[RunState.SUCCESS, RunState.FAILED]).order_by("-run_after")
    return list(ended.values_list("pk", "state", "start_date", "end_date")[:count])


@lru_cache(maxsize=64)
def _habits(runs: tuple[Ended, ...]) -> Habits:
    """A run that is cleared gets another end, and so these another key."""
    durations, spans = defaultdict(list), defaultdict(list)
    for course in _courses([key for key, *_ in runs]):
        if course.failed:
            continue
        spans[course.task_id].append(_seconds(course.scheduled, course.ended) if course.succeeded else 0)
        if course.succeeded and course.scheduled:  # or else it was marked, and never ran
            durations[course.task_id].append(_seconds(course.started, course.ended))
    return Habits(
        {task_id: usual for task_id, samples in durations.items() if (usual := Usual.of(samples))},
        {task_id: median(samples) for task_id, samples in spans.items()},
    )


def _courses(runs: Sequence[int]) -> list[Course]:
    tasks = TaskInstance.objects.filter(dag_run__in=runs).values_list("dag_run", "task_id")
    rows = tasks.annotate(
        scheduled=Min("scheduled_at"),
        started=Min("start_date"),
        ended=Max("end_date"),
        resumes=Max("resume_at", filter=~Q(state=TaskState.DEFERRED)),  # a deferral's is only its timeout
        unfinished=Count("id", filter=Q(state__in=UNFINISHED_STATES)),
        failed=Count("id", filter=Q(state__in=[*FAILED_STATES, TaskState.UP_FOR_RETRY])),
        succeeded=Count("id", filter=Q(state=TaskState.SUCCESS)),
    )
    return list(map(Course._make, rows))


def _slow(courses: Iterable[Course], habits: Habits, now: datetime) -> Iterable[Slow]:
    for course in courses:
        awaits_retry = course.unfinished and (course.failed or _has_ended_a_try(course))
        seconds = _seconds(course.started, now if course.unfinished and not awaits_retry else course.ended)
        if (usual := habits.durations.get(course.task_id)) and usual.finds_slow(seconds):
            yield Slow(course.task_id, seconds, usual.median, is_over=not course.unfinished)


def _has_ended_a_try(course: Course) -> bool:
    return bool(course.scheduled and course.ended and course.ended <= course.scheduled)


def _finishes(
    run: DagRun, courses: Mapping[str, Course], habits: Habits, now: datetime
) -> dict[str, datetime]:
    """Down the graph: a task takes its usual time, once all above it have taken theirs."""
    finishes: dict[str, datetime] = {}
    for task_id, parents in run.graph.parents.items():
        if not (course := courses.get(task_id)) or not course.unfinished:
            continue
        usual = habits.durations.get(task_id)
        duration = timedelta(seconds=usual.median if usual else 0)
        span = timedelta(seconds=habits.spans.get(task_id, 0))
        if course.failed and course.resumes:
            finish = course.resumes + duration
        elif course.started and not _has_ended_a_try(course):
            finish = max(course.started + duration, course.resumes or now)
        elif course.scheduled:
            finish = max(now + duration, course.scheduled + span)
        else:
            ready = max([now, *(finishes[parent] for parent in parents if parent in finishes)])
            finish = ready + span
        finishes[task_id] = max(finish, now)
    return finishes


def _seconds(start: datetime | None, end: datetime | None) -> float:
    return max((end - start).total_seconds(), 0) if start and end else 0
