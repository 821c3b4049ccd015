"""The stack of docker-compose.yaml, with tracing and JSON logs switched on."""

import base64
import json
import socket
from contextlib import suppress
from urllib.error import HTTPError
from urllib.parse import unquote
from urllib.request import Request, urlopen

import pytest
from django.contrib.auth.models import User
from django.test import Client

from monitoring.models import Channel, Rule
from orchestrator.api.authentication import issue_token
from tests.operations import stack_dags
from tests.operations.collector import Collector, attributes, traceparent
from tests.operations.compose import LASTING, ComposeStack
from tests.operations.crawling import everything_served, everything_stored
from tests.support.databases import connected_to
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

# Each begins and ends with a word that no escaping changes.
SECRETS = {"password": "Xylo/ph@ne&'quartz", "extra": "Zebra+crossing", "variable": "Quince marmalade"}
TELLTALES = ("Xylo", "quartz", "Zebra", "crossing", "Quince", "marmalade")


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def statsd():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(60)
        yield listener


@pytest.fixture(scope="module")
def stack(collector, statsd):
    added = {
        "AIRFLOW__LOGGING__JSON_LOGS": "True",
        "AIRFLOW__METRICS__OTEL_ON": "True",
        "AIRFLOW__TRACES__OTEL_ON": "True",
        "OTEL_BSP_SCHEDULE_DELAY": "200",
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
    }
    dags = {"traced.py": stack_dags.TRACED}
    with ComposeStack(dags=dags, added_settings=added, statsd_port=statsd.getsockname()[1]) as stack:
        yield stack


def test_a_run_goes_through_and_its_trace_reaches_both_the_tasks_and_the_collector(stack, collector):
    run = stack.trigger("traced")
    assert stack.wait_for_run(run)["state"] == "success"
    (root,) = wait_for(lambda: collector.spans("dag_run.traced"), "the run's span")
    (python,), (bash,), (own,) = map(collector.spans, ("task_run.python", "task_run.bash", "query"))
    assert {python.trace_id, bash.trace_id, own.trace_id} == {root.trace_id}
    assert (python.parent_span_id, own.parent_span_id) == (root.span_id, python.span_id)
    assert traceparent(bash) in stack.task_log(run, "bash")
    assert "BROKER_URL" not in stack.task_log(run, "python")


def test_every_health_check_passes(stack):
    for name in (*LASTING, "redis"):
        wait_for(lambda name=name: stack.is_healthy(name), f"{name} to be healthy", every=1)
    assert {finding["status"] for finding in stack.request("GET", "/healthz").values()} == {"healthy"}


def test_the_metrics_reach_prometheus_statsd_and_otlp(stack, statsd, collector):
    bearer = {"Authorization": f"Bearer {stack.secret('prometheus', 'metrics-token')}"}
    with urlopen(Request(f"{stack.url}/metrics", headers=bearer)) as reply:
        assert b"windvane_pool_slots" in reply.read()
    assert statsd.recv(65536).startswith(b"airflow.")
    assert "windvane_pool_slots" in wait_for(collector.latest_metrics, "the metrics")


def test_flower_asks_for_its_password_and_shows_the_worker_but_not_the_brokers_password(stack):
    def read(path, password):
        login = base64.b64encode(f"admin:{password}".encode()).decode()
        url = f"http://127.0.0.1:{stack.ports['5555']}/{path}"
        with urlopen(Request(url, headers={"Authorization": f"Basic {login}"})) as reply:
            return reply.read().decode()

    def workers_online():
        with suppress(OSError):
            workers = json.loads(read("workers?json=1", password))["data"]
            return [worker["hostname"] for worker in workers if worker["status"]]

    password = stack.secret("flower", "flower-password")
    assert wait_for(workers_online, "a worker", every=0.2) == [f"celery@{socket.gethostname()}"]
    details = read("api/workers?refresh=1", password)
    assert "active_queues" in details
    assert stack.secret("redis", "redis-password") not in details
    with pytest.raises(HTTPError, match="401"):
        read("workers", "a guess")


def test_a_secret_that_careless_code_spills_shows_nowhere(stack, collector, monkeypatch):
    monkeypatch.setenv("WINDVANE_HOME", str(stack.inside("api-server", "/opt/windvane")))
    with connected_to(stack.database_url):
        webhook = Channel.objects.create(name="hook", url=f"json://127.0.0.1:{collector.port}/alerts")
        for condition in ("failure", "import_error"):
            Rule.objects.create(name=condition, condition=condition, gather_seconds=0).channels.add(webhook)
        run = spill_secrets(stack)
        wait_for(lambda: collector.spans("dag_run.careless"), "the run's span")
        for cause in (b"broken.py", b"fails", b"OSError"):
            wait_for(
                lambda cause=cause: cause in b"".join(collector.posted_to("/alerts")), f"a notice of {cause}"
            )

        admin = User.objects.get()
        client = Client(headers={"Authorization": f"Bearer {issue_token(admin)}"})
        client.force_login(admin)
        names = {
            "dag_id": ["careless"],
            "run_id": [run.rpartition("/")[2]],
            "task_id": ["bash", "fails", "defers"],
            "map_index": [0],
            "conn_id": ["warehouse"],
            "key": ["api_token", 1],
        }
        served = everything_served(client, **names)
        places = {
            "pages": {path: body for path, body in served.items() if not path.startswith("/api/")},
            "API": {path: body for path, body in served.items() if path.startswith("/api/")},
            "tables": everything_stored(),
            "task logs": {file: file.read_text() for file in stack.volume("logs").rglob("*.log")},
            "alerts": dict(enumerate(map(bytes.decode, collector.posted_to("/alerts")))),
            "spans": {(span.name, span.span_id): str(span) for span in collector.spans()},
        }

    for kind, texts in places.items():
        assert any("was:***" in unquote(text) for text in texts.values()), f"nothing reached the {kind}"
    masked = [path for path, body in served.items() if "was:***" in body]
    for ending in (
        "/about/",
        "/trigger/",
        "/tasks/fails/mapped/0/",
        "/importErrors",
        "/details",
        "/defers/links",
    ):
        assert any(path.endswith(ending) for path in masked), f"nothing reached {ending}"
    places["server logs"] = {name: stack.output(name) for name in LASTING}
    leaks = [
        (kind, place, text[max(text.index(word) - 60, 0) : text.index(word) + 20])
        for kind, texts in places.items()
        for place, text in texts.items()
        for word in TELLTALES
        if word in text
    ]
    assert leaks == []
    assert attributes(collector.spans("login")[0]) == {"argument": "was:***"}


def spill_secrets(stack):
    extra = json.dumps({"private_key": SECRETS["extra"]})
    connection = {"connection_id": "warehouse", "conn_type": "generic", "login": "etl", "extra": extra}
    stack.api("connections", "POST", connection | {"password": SECRETS["password"]})
    stack.api("connections/warehouse", "PATCH", connection | {"password": SECRETS["password"], "host": "db"})
    stack.api("variables", "POST", {"key": "api_token", "value": SECRETS["variable"]})
    stack.write_dag("broken.py", stack_dags.BROKEN)
    stack.write_dag("careless.py", stack_dags.CARELESS)
    run = stack.trigger("careless", conf={"login": "was:***"})  # as the trigger form sends a default
    assert stack.wait_for_run(run)["state"] == "failed"
    assert stack.task_states(run) == {"bash": "success", "fails": "failed", "defers": "failed"}
    return run


def test_every_service_stops_cleanly_having_written_only_json(stack):
    for name in reversed(LASTING):
        assert stack.stop(name) == 0
        entries = [json.loads(line) for line in stack.output(name).splitlines()]
        assert entries
        assert all({"timestamp", "level", "event", "logger"} <= entry.keys() for entry in entries)
