"""When fragments are rendered, and for whom."""

from types import SimpleNamespace

import pytest

from dashboard.live import topics
from dashboard.pages.grid import Grid
from dashboard.pages.lists import Runs
from dashboard.pages.serving import SEE_RUNS
from orchestrator.models import Event
from tests.orchestrator.engine import task

VIEWER = frozenset(SEE_RUNS)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, thread_time=lambda: 0.0)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(topics, "time", clock)
    return clock


def watching(watched, fragment, rights=VIEWER):
    seen = []
    watched.add(fragment, rights, lambda rendering: seen.append(rendering))
    return seen


def test_a_fragment_is_rendered_once_for_all_who_have_the_same_rights(engine, clock):
    engine.load("etl", task("a"))
    watched = topics.Topics()
    one, two, other = (watching(watched, Grid("etl"), rights) for rights in (VIEWER, VIEWER, VIEWER | {"x"}))
    watched.publish_due()
    assert one[0] is two[0] is not other[0]


def test_a_burst_is_one_rendering_and_other_dags_cause_none(engine, clock):
    engine.load("etl", task("a"))
    watched = topics.Topics()
    seen = watching(watched, Grid("etl"))

    def after(seconds, dag_id):
        clock.now += seconds
        watched.notice([Event(kind="run", dag_id=dag_id)])
        watched.publish_due()
        return len(seen)

    assert [after(Grid.least_rest / 20, "etl") for _ in range(10)] == [1] * 10
    assert after(1, "other") == 2  # the burst's
    assert after(1, "other") == 2


def test_a_fragment_that_cannot_be_rendered_holds_up_no_other(engine, clock, caplog):
    class Broken(Grid, frozen=True):
        def context(self):
            raise KeyError("oops")

    engine.load("etl", task("a"))
    watched = topics.Topics()
    broken, sound = watching(watched, Broken("etl")), watching(watched, Grid("etl"))
    watched.publish_due()
    assert (len(broken), len(sound)) == (0, 1)
    assert "oops" in caplog.text


def test_a_slow_list_waits_for_the_grid_and_then_has_its_turn(engine, clock):
    order = []

    class SlowList(Runs, frozen=True):
        def render(self, rights):
            clock.now += 1
            return super().render(rights)

    engine.load("etl", task("a"))
    watched = topics.Topics()
    for name, fragment in {"list": SlowList(), "other list": SlowList(q="x"), "grid": Grid("etl")}.items():
        watched.add(fragment, VIEWER, lambda _, name=name: order.append(name))
    watched.publish_due()
    assert order == ["grid", "list"]
    watched.publish_due()
    assert order == ["grid", "list", "other list"]
