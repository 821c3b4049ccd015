"""A real Prometheus and a real StatsD listener, beside an installation that does a little of everything."""

import json
import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from monitoring.grafana.export import FOLDER
from tests.orchestrator.engine import task
from tests.support.installation import Installation
from tests.support.prometheus import Prometheus
from tests.support.statsd import StatsdListener
from tests.support.waiting import wait_for

DAGS = """
    import time
    from datetime import datetime, timedelta
    from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
    from airflow.sdk import DAG, task
    from airflow.stats import Stats

    with DAG("etl", schedule="@yearly", start_date=datetime(2100, 1, 1)):
        @task
        def load(run_id):
            Stats.incr("orders.loaded", 42)
            assert run_id != "bad"
        load()

    with DAG("busy"):
        task(lambda: time.sleep(600), task_id="runs")()
        task(lambda: None, task_id="stuck", pool="missing")()
        TimeDeltaSensor(task_id="defers", delta=timedelta(days=1), deferrable=True)
"""
VARIABLES = {"$dag": "etl", "$__rate_interval": "5m", "$__interval": "5m", "$__range": "5m"}
BOARDS = [json.loads(path.read_text()) for path in sorted(FOLDER.iterdir())]
PANELS = [panel for board in BOARDS for panel in board["panels"] if panel["type"] != "row"]


@pytest.fixture(scope="module")
def statsd():
    with StatsdListener() as listener:
        yield listener


@pytest.fixture(scope="module")
def prometheus(statsd):
    settings = {
        "metrics.statsd_on": True,
        "metrics.statsd_host": "127.0.0.1",
        "metrics.statsd_port": statsd.port,
    }
    with Installation(dags={"etl.py": DAGS}, settings=settings) as site, Prometheus(site) as prometheus:
        wait_for(lambda: prometheus.query('windvane_dag_paused{dag_id="etl"}'), "a first scrape", every=0.2)
        busy = site.trigger("busy")
        for run_id, state in (("bad", "failed"), ("good", "success")):
            assert site.wait_for_run(site.trigger("etl", dag_run_id=run_id))["state"] == state
        site.wait_for_task(busy, "defers", "deferred")
        yield prometheus


@pytest.mark.slow
def test_every_query_of_every_panel_returns_numbers(prometheus):
    silent = {target["expr"] for panel in PANELS for target in panel["targets"]}

    def has_numbers(query):
        query = re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], query)
        return any(series["value"][1] != "NaN" for series in prometheus.query(query))

    def all_have_answered():
        silent.difference_update(list(filter(has_numbers, silent)))
        return not silent

    try:
        wait_for(all_have_answered, "every query to return numbers", every=0.5)
    finally:
        print(*silent, sep="\n")


@pytest.mark.slow
def test_each_variable_has_a_value_and_a_rule_notices_the_stuck_task(prometheus):
    for variable in (variable for board in BOARDS for variable in board["templating"]["list"]):
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert prometheus.query(f'{metric}{{{label}!=""}}')
    wait_for(lambda: prometheus.query('ALERTS{alertname="WindvanePoolUnusable"}'), "the alert", every=0.2)


@pytest.mark.slow
def test_statsd_hears_from_the_servers_and_from_tasks(prometheus, statsd):
    for name in ("scheduler_heartbeat", "scheduler.scheduler_loop_duration", "dagrun.duration.success.etl"):
        wait_for(lambda name=name: statsd.values(name), name, every=0.2)
    wait_for(lambda: statsd.values("executor.open_slots")[-1] == 31, "the one running task", every=0.2)
    assert (statsd.values("orders.loaded"), statsd.values("ti_failures")) == ([42, 42], [1])


def test_every_panel_links_to_a_page_that_opens(engine):
    engine.load("etl", task("load"))
    browser = Client()
    browser.force_login(User.objects.create_superuser("admin"))
    paths = set()
    for panel in PANELS:
        [of_panel], [of_series] = panel["links"], panel["fieldConfig"]["defaults"]["links"]
        for link in (of_panel, of_series):
            path = link["url"].removeprefix("${windvane:raw}")
            paths.add(re.sub(r"\$\{.*?\}", lambda name: "failed" if "state" in name[0] else "etl", path))
    assert {path: browser.get(path).status_code for path in paths} == dict.fromkeys(paths, 200)
