import signal

import msgspec
import psutil
import pytest

from tests.support.waiting import wait_for
from tests.worker.rig import PRINT_PID, START_FAMILY, processes_of, running


@pytest.fixture
def worker(spawn):
    return spawn("-m", "windvane.worker.local")


@pytest.fixture
def send(rig, worker):
    def send(body, **terms):
        ticket, launch = rig.plan(body, **terms)
        worker.stdin.write(msgspec.json.encode(ticket) + b"\n")
        worker.stdin.flush()
        return launch

    return send


def test_tasks_run_side_by_side_and_may_finish_after_the_input_ends(rig, worker, send):
    worker.stdin.write(b"\nnot a ticket\n")
    launches = [send(PRINT_PID + rig.until_told("ended")) for _ in range(3)]
    for launch in launches:
        processes_of(launch)
    wait_for(lambda: rig.api.statuses)
    family = [process.pid for process in psutil.Process(worker.pid).children(recursive=True)]
    worker.stdin.close()
    wait_for(lambda: rig.api.statuses[-1].leaving)
    rig.tell("ended")
    assert [launch.result.outcome for launch in launches] == 3 * ["success"]
    assert worker.wait(30) == 0
    assert not running(family)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_tasks_and_reports_why(worker, send, number):
    launch = send(START_FAMILY + "time.sleep(300)")
    pids = processes_of(launch)
    worker.send_signal(number)
    assert launch.result.failure.message == "The task was stopped: its worker was shut down"
    assert worker.wait(30) == 0
    assert not running(pids)


@pytest.mark.parametrize(
    ("number", "lease"), [(signal.SIGKILL, 600), (signal.SIGSTOP, 4)], ids=["killed", "frozen"]
)
def test_a_task_does_not_outlive_its_supervisor(worker, send, number, lease):
    launch = send(START_FAMILY + "time.sleep(300)", lease_seconds=lease)
    pids = processes_of(launch)
    family = [process.pid for process in psutil.Process(worker.pid).children(recursive=True)]
    worker.send_signal(number)
    wait_for(lambda: not running(pids))
    worker.kill()
    wait_for(lambda: not running(family))


def test_a_wrong_token_is_explained(spawn, capfd):
    spawn("-m", "windvane.worker.local", WINDVANE_WORKER_TOKEN="wrong")
    wait_for(lambda: "refuses this worker's token" in capfd.readouterr().err)


def test_a_bad_address_ends_the_worker_with_one_line(spawn, capfd):
    worker = spawn("-m", "windvane.worker.local", AIRFLOW__CORE__EXECUTION_API_SERVER_URL="localhost:8080")
    assert worker.wait(30) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "[core] execution_api_server_url" in line
