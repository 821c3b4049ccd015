import io
import json
from types import SimpleNamespace

import pytest

from orchestrator.management.commands import backfill
from orchestrator.models import Backfill, DagRun
from tests.orchestrator.api.rows import add_asset, add_daily_dag, add_failed_run, states
from tests.orchestrator.engine import Engine

CREATE = ("backfill", "create", "--dag-id", "daily", "--from-date", "2024-03-14", "--to-date", "2024-03-16")
AS_AIRFLOW_2 = ("dags", "backfill", "daily", "-s", "2024-03-14", "-e", "2024-03-15", "-x")
FAILED = "success failed upstream_failed"


@pytest.fixture(autouse=True)
def failed_on_the_15th(sqlite_database):
    add_daily_dag(is_paused_upon_creation=False)
    add_failed_run(dag_id="daily", day=-0.5)


@pytest.fixture
def workers(monkeypatch):
    """They work whenever the command waits."""
    engine = Engine()

    def work(_):
        engine.tick()
        for run in DagRun.objects.filter(state="running"):
            engine.run_through(run)

    monkeypatch.setattr(backfill, "time", SimpleNamespace(sleep=work))


def test_a_dry_run_says_what_each_date_would_get(windvane):
    rows = windvane(*CREATE, "--dry-run", "--run-backwards").out.splitlines()[2:]

    assert [(row[8:10], row.split()[-1]) for row in rows] == [
        ("16", "create"),
        ("15", "leave"),
        ("14", "create"),
    ]
    assert not Backfill.objects.exists()


def test_a_backfill_takes_airflows_flags_and_says_what_it_waits_for(windvane):
    windvane("dags", "pause", "daily")
    done = windvane(
        *CREATE, "--reprocess-behavior", "failed", "--max-active-runs", "2", "--dag-run-conf", '{"n": 1}'
    )

    made = Backfill.objects.get()
    assert (made.max_active_runs, json.loads(made.conf), made.runs.count()) == (2, {"n": 1}, 3)
    assert "windvane dags unpause daily" in done.err
    assert "none is running" in done.err
    assert "under way" in windvane(*CREATE).err


def test_airflow_2s_backfill_waits_and_fails_with_a_failed_run(windvane, workers):
    done = windvane(*AS_AIRFLOW_2)

    assert (done.code, done.out.splitlines()[-1]) == (1, "1 failed, 1 success")
    assert "--rerun-failed-tasks" in done.err


@pytest.mark.parametrize(("flag", "tries"), [("--rerun-failed-tasks", 1), ("--reset-dagruns", 2)])
def test_airflow_2s_backfill_redoes_failed_tasks_or_whole_runs(windvane, workers, flag, tries):
    assert windvane(*AS_AIRFLOW_2, flag, "-y").code == 0
    assert DagRun.objects.get(run_id="first").task_instances.get(task_id="extract").try_number == tries


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "none none none"),
        ("-f", "success none none"),
        ("-t ^tr -u", "none none upstream_failed"),
        ("-t ^tr -d", "success none none"),
        ("-s 2024-03-15 -e 2024-03-15 -t load", "success failed none"),
        ("-s 2024-03-16", FAILED),
        ("-e 2024-03-14", FAILED),
        ("-r", FAILED),
    ],
)
def test_clearing_takes_airflows_flags(windvane, flags, expected):
    assert windvane("tasks", "clear", "daily", "-y", *flags.split()).code == 0
    assert states() == expected


def test_clearing_shows_what_it_would_touch_and_asks(windvane, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    done = windvane("tasks", "clear", "^dai", "-R", "-f")

    assert "upstream_failed" in done.out
    assert "Clear 2 task instances?" in done.err
    assert "Check --task-regex" in windvane("tasks", "clear", "daily", "-t", "laod", "-y").err
    assert states() == FAILED


def test_assets_are_listed_without_their_secrets(windvane):
    add_asset(extra='{"token": "hush"}')

    assert json.loads(windvane("assets", "list", "-o", "json").out) == [
        {"name": "orders", "uri": "s3://orders", "group": "asset", "extra": {"token": "***"}}
    ]
    assert windvane("assets", "list", "--columns", "uri", "-o", "plain").out.split() == ["uri", "s3://orders"]
    assert "no column 'uri'" in windvane("assets", "list", "--alias", "--columns", "uri").err
