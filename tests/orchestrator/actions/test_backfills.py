from datetime import UTC, datetime

import pytest

from airflow.sdk import DAG, BaseOperator
from orchestrator.actions import backfills
from orchestrator.actions.backfills import Request
from tests.orchestrator.engine import ACTOR, reloaded, runs_of, task
from windvane.errors import ConflictError, InvalidError
from windvane.sdk.describing import describe_dag


def may(day):
    return datetime(2030, 5, day, tzinfo=UTC)


@pytest.fixture
def dag(engine):
    with DAG("d", schedule="@daily", start_date=datetime(2031, 1, 1), max_active_runs=1) as dag:
        BaseOperator(task_id="a")
    dag.is_paused_upon_creation = False
    return engine.load_spec(describe_dag(dag))


def start(engine, dag, **options):
    backfill = backfills.start(dag, Request(may(1), may(4), **options), actor=ACTOR)
    engine.tick()
    return backfill


def days(state):
    return [run.logical_date.day for run in runs_of("d") if run.state == state and run.logical_date]


def finish_all(engine, failing_days=()):
    while running := [run for run in runs_of("d") if run.state == "running"]:
        engine.run_through(running[0], failing={"a"} if running[0].logical_date.day in failing_days else ())


@pytest.mark.parametrize(("run_backwards", "first"), [(False, [1, 2]), (True, [3, 4])])
def test_a_backfill_keeps_to_its_own_limit_and_order(engine, dag, run_backwards, first):
    backfill = start(engine, dag, max_active_runs=2, run_backwards=run_backwards)
    assert days("running") == first
    assert engine.run_through(engine.trigger("d")).state == "success"
    finish_all(engine)
    assert (days("success"), reloaded(backfill).completed_at is not None) == ([1, 2, 3, 4], True)


@pytest.mark.parametrize(
    ("reprocess", "redone"), [("none", []), ("failed", [2]), ("completed", [1, 2, 3, 4])]
)
def test_it_redoes_what_the_preview_says(engine, dag, reprocess, redone):
    start(engine, dag)
    finish_all(engine, failing_days=[2])
    steps = backfills.preview(dag, Request(may(1), may(4), reprocess))
    start(engine, dag, reprocess=reprocess)
    assert (
        [step.plan.logical_date.day for step in steps if step.action == "clear"] == days("running") == redone
    )


def test_pausing_and_cancelling_leave_started_runs_alone(engine, dag):
    backfill = start(engine, dag, max_active_runs=1)
    backfills.set_paused(backfill.pk, True, actor=ACTOR)
    finish_all(engine)
    assert (days("success"), runs_of("d")[1].reason) == ([1], "Its backfill is paused.")

    backfills.set_paused(backfill.pk, False, actor=ACTOR)
    engine.tick()
    backfills.cancel(backfill.pk, actor=ACTOR)
    finish_all(engine)
    assert (days("success"), days("failed")) == ([1, 2], [3, 4])


def test_what_cannot_be_backfilled_is_refused(engine, dag, monkeypatch):
    monkeypatch.setattr("windvane.limits.BACKFILL_RUNS", 100)
    with pytest.raises(InvalidError, match="no periodic schedule"):
        start(engine, engine.load("manual", task("a")))
    with pytest.raises(InvalidError, match="more than 100 runs"):
        backfills.preview(dag, Request(datetime(1900, 1, 1, tzinfo=UTC), may(1)))
    start(engine, dag)
    with pytest.raises(ConflictError, match="under way"):
        start(engine, dag)


def test_a_run_id_that_an_earlier_schedule_used_is_a_conflict_and_starts_nothing(engine, dag):
    start(engine, dag)
    finish_all(engine)
    dag.runs.filter(logical_date=may(2)).update(logical_date=may(20))
    with pytest.raises(ConflictError, match="earlier schedule"):
        start(engine, dag)
    assert dag.backfills.count() == 1
