from datetime import UTC, datetime

import pytest

from orchestrator.models import Backfill, DagRun
from tests.dashboard.pages import Page, read, submit
from tests.orchestrator.engine import runs_of, task
from windvane.sdk.definitions.dag import DAG
from windvane.sdk.describing import describe_dag
from windvane.sdk.timezone import parse_timezone

A_WEEK = datetime(2020, 3, 2, tzinfo=UTC), datetime(2020, 3, 8, tzinfo=UTC)
FORM = {
    "from_date": "2020-03-02T00:00",
    "to_date": "2020-03-04T00:00",
    "reprocess": "none",
    "max_active_runs": 1,
}
DIALOG = "/dags/etl/backfill/"


def daily(zone="UTC"):
    """It has no run due, whenever the test is run."""
    start = datetime(2999, 1, 1, tzinfo=parse_timezone(zone))
    return describe_dag(DAG("etl", schedule="@daily", start_date=start)).schedule


def preview(client, **changes):
    return Page(client.post(DIALOG, FORM | changes | {"preview": "true"}).text).text


@pytest.fixture
def dag(engine):
    return engine.load(
        "etl", task("a", start_date=datetime(2020, 1, 1, tzinfo=UTC)), schedule=daily("Asia/Tokyo")
    )


def test_the_dialog_opens_on_the_last_seven_days(client, dag):
    assert "7 runs will be created" in read(client, DIALOG).text


def test_a_backfill_does_what_it_previewed_with_dates_in_the_dags_zone(client, engine, dag):
    midnight = datetime(2020, 3, 2, 15, tzinfo=UTC)
    engine.run_through(engine.trigger("etl", logical_date=midnight), failing={"a"})
    assert "2 runs will be created. 1 date with a run will be left alone" in preview(client)
    assert "Tue 3 Mar 2020, 00:00 runs again failed" in preview(client, reprocess="failed")
    assert not Backfill.objects.exists()

    submit(client, DIALOG, **FORM)
    dates = DagRun.objects.filter(run_type="backfill").values_list("logical_date", flat=True)
    assert sorted(dates) == [midnight.replace(day=1), midnight.replace(day=3)]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"to_date": "2020-01-01T00:00"}, "ends before it starts"),
        ({"from_date": "soon"}, "From: Enter a valid date/time."),
        ({"from_date": "0001-01-01T00:00"}, "From: Enter a date from 1970 on."),
        ({"conf": "[]"}, "Enter a JSON object"),
    ],
)
def test_a_refusal_says_why_and_starts_nothing(client, dag, changes, complaint):
    assert complaint in Page(client.post(DIALOG, FORM | changes).text).text
    assert not Backfill.objects.exists()


def test_progress_pausing_and_cancelling(client, engine, dag):
    submit(client, DIALOG, **FORM)
    engine.tick()
    engine.run_through(runs_of("etl")[0])
    path = f"/backfills/{Backfill.objects.get().pk}/"
    assert "1 of 3" in read(client, "/backfills/").text
    assert len(read(client, read(client, "/dags/etl/").link("?backfill=")).ids("run-")) == 3

    submit(client, f"{path}pause/")
    assert "Resume" in read(client, "/dags/etl/").text
    assert "1 queued run will fail" in read(client, f"{path}cancel/").text
    submit(client, f"{path}cancel/")
    assert [run.state for run in runs_of("etl")] == ["success", "running", "failed"]
    assert "has ended" in submit(client, f"{path}unpause/")
