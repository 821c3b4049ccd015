import signal

import pytest

from tests.support.waiting import wait_for
from tests.worker.rig import PRINT_PID, processes_of, running
from windvane.errors import ConfigError
from windvane.protocol import Ticket
from windvane.worker.celery_app import Publisher, create_app

TICKET = Ticket(launch_id="unknown", token="ticket")


@pytest.fixture
def publisher(redis_server, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CELERY__BROKER_URL", redis_server.url)
    return Publisher(create_app())


@pytest.fixture
def send(rig, publisher):
    def send(body, *, queue="default", copies=1):
        ticket, launch = rig.plan(body)
        publisher.publish(copies * [(queue, ticket)])
        return launch

    return send


@pytest.fixture
def start_worker(spawn, publisher):
    def start_worker(queues=None, slots=2):
        chosen = ["--queues", ",".join(queues)] if queues else []
        return spawn("-m", "windvane", "celery", "worker", "-c", str(slots), "-H", "w1", *chosen)

    return start_worker


def test_a_worker_serves_its_own_queues_and_runs_a_repeated_ticket_once(
    rig, start_worker, send, redis_server
):
    elsewhere = send("pass")
    start_worker(["gpu", "etl"])
    launches = [send(PRINT_PID, queue=queue, copies=3) for queue in ("gpu", "etl")]
    assert [launch.wait().log.count("pids:") for launch in launches] == [1, 1]
    assert (elsewhere.requests, redis_server.client().llen("default")) == ([], 1)
    status = wait_for(lambda: rig.api.statuses)[-1]
    assert (status.name, status.queues, status.slots) == ("w1", ("gpu", "etl"), 2)


def test_a_full_worker_leaves_tickets_with_the_broker(rig, start_worker, send, redis_server):
    start_worker(slots=1)
    first = send(PRINT_PID + rig.until_told("full"))
    processes_of(first)
    waiting = [send("pass") for _ in range(3)]
    assert redis_server.client().llen("default") == 3
    rig.tell("full")
    assert [launch.result.outcome for launch in waiting] == 3 * ["success"]


@pytest.mark.parametrize("slots", [1, 2], ids=["full", "with room"])
def test_a_restart_of_redis_disturbs_neither_a_running_task_nor_the_next(
    rig, start_worker, send, redis_server, slots
):
    start_worker(slots=slots)
    before = send(PRINT_PID + rig.until_told(f"restarted{slots}"))
    processes_of(before)
    redis_server.restart()
    after = send("pass")
    rig.tell(f"restarted{slots}")
    assert (before.result.outcome, after.result.outcome) == ("success", "success")


def test_a_worker_waits_for_its_broker_and_can_leave_without_it(rig, start_worker, send, redis_server, capfd):
    redis_server.stop()
    worker = start_worker()
    wait_for(lambda: "Cannot connect" in capfd.readouterr().err)
    redis_server.start()
    assert send("pass").result.outcome == "success"
    redis_server.stop()
    wait_for(lambda: "Cannot connect" in capfd.readouterr().err)
    worker.terminate()
    assert worker.wait(30) == 0


def test_the_first_signal_lets_tasks_finish_and_the_second_stops_them(rig, start_worker, send):
    worker = start_worker(slots=3)
    brief, endless = send(PRINT_PID + rig.until_told("leaving")), send(PRINT_PID + "time.sleep(300)")
    pids = processes_of(brief) + processes_of(endless)
    worker.terminate()
    wait_for(lambda: rig.api.statuses[-1].leaving)
    late = send("pass")
    rig.tell("leaving")
    assert brief.result.outcome == "success"
    worker.terminate()
    assert endless.result.failure.kind == "stopped"
    assert worker.wait(30) == 0
    assert (running(pids), late.requests) == ([], [])


def test_publishing_fails_while_redis_is_away_or_frozen_and_then_recovers(
    publisher, redis_server, monkeypatch
):
    monkeypatch.setattr("windvane.worker.celery_app.SOCKET_TIMEOUT", 0.5)
    publisher.publish([("default", TICKET)])
    redis_server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(OSError, match="cannot be reached"):
        publisher.publish([("default", TICKET)])
    redis_server.stop()
    with pytest.raises(OSError, match="cannot be reached"):
        publisher.publish([("default", TICKET)])
    redis_server.start()
    publisher.publish([("default", TICKET), ("other", TICKET)])
    assert [redis_server.client().llen(queue) for queue in ("default", "other")] == [1, 1]


@pytest.mark.parametrize(
    "url", ["localhost:6379", "reddis://:hunter2@localhost", "redis://:hunter2@localhost:port"]
)
def test_a_bad_broker_url_is_refused_without_being_shown(monkeypatch, url):
    monkeypatch.setenv("AIRFLOW__CELERY__BROKER_URL", url)
    with pytest.raises(ConfigError, match=r"\[celery\] broker_url cannot be used") as refusal:
        create_app()
    assert "hunter2" not in str(refusal.value)
