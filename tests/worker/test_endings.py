"""Every way for a task to end leaves a cause, and no process."""

import os
import signal
import time

import psutil
import pytest

from tests.support.waiting import wait_for
from tests.worker.rig import PRINT_PID, START_FAMILY, processes_of, running
from windvane.limits import MIB

DEAF = "signal.signal(signal.SIGTERM, signal.SIG_IGN); signal.signal(signal.SIGALRM, signal.SIG_IGN)\n"
ONE_SECOND = "execution_timeout=__import__('datetime').timedelta(seconds=1)"


@pytest.mark.parametrize(
    ("body", "kind", "code", "message"),
    [
        ("raise ValueError('no rows')", "exception", 1, "ValueError: no rows"),
        ("sys.exit(3)", "exit", 1, "sys.exit(3)"),
        ("os._exit(0)", "exit", 0, "exited with code 0 before the task had finished"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "signal", -9, "SIGKILL, which often means that memory"),
        ("import ctypes; ctypes.string_at(0)", "signal", -11, "killed by SIGSEGV"),
    ],
)
def test_the_cause_is_recorded_and_logged(run, body, kind, code, message):
    launch = run(body)
    assert (launch.result.failure.kind, launch.exit.code) == (kind, code)
    assert message in launch.result.failure.message
    assert message in launch.log
    assert not launch.exit.ran_callback


def test_the_start_up_leaves_out_the_tasks_own_time(run):
    before = time.monotonic()
    launch = run("import time; time.sleep(0.3)")
    assert 0 < launch.exit.startup_seconds < time.monotonic() - before - 0.3


@pytest.mark.parametrize("mebibytes", [60, 200])
def test_cpu_time_and_peak_memory_include_subprocesses(run, mebibytes):
    work = f"import time\nblock = b'x' * ({mebibytes} << 20)\nwhile time.process_time() < 0.3: pass"
    launch = run(f"subprocess.run([sys.executable, '-c', {work!r}])")
    assert launch.exit.cpu_seconds >= 0.3
    assert mebibytes * MIB < launch.exit.peak_memory_bytes < (mebibytes + 50) * MIB


@pytest.mark.parametrize("manner", ["", DEAF], ids=["obedient", "deaf"])
def test_a_stop_request_ends_every_descendant(start, manner):
    launch = start(manner + START_FAMILY + "time.sleep(300)", report_seconds=0.1)
    pids = processes_of(launch)
    launch.stop = "ada marked it failed."
    assert launch.result.failure.message == "The task was stopped: ada marked it failed"
    assert "[windvane] The task was stopped: ada marked it failed.\n" in launch.log
    assert not running(pids)


def test_a_stopped_task_gets_to_clean_up(start):
    launch = start(
        "try:\n    " + PRINT_PID + "    time.sleep(300)\nfinally: print('tidied')", report_seconds=0.1
    )
    processes_of(launch)
    launch.stop = "it was cleared"
    assert "tidied\n" in launch.wait().log


@pytest.mark.parametrize(
    "body",
    [START_FAMILY, "print('pids:', subprocess.getoutput('setsid sleep 300 >/dev/null 2>&1 & echo $!'))"],
    ids=["children", "only a daemon"],
)
def test_what_a_successful_task_leaves_behind_is_gone_before_its_report(run, body):
    launch = run(body)
    assert launch.result.outcome == "success"
    assert not running(processes_of(launch))


def test_a_timeout_is_raised_in_the_task(run):
    failure = run("time.sleep(300)", options=ONE_SECOND, timeout_seconds=1).result.failure
    assert failure.kind == "timeout"
    assert "time.sleep(300)" in failure.traceback


@pytest.mark.parametrize("manner", [DEAF, "signal.alarm(0)\n"], ids=["deaf", "without its timer"])
def test_a_timeout_that_the_task_evades_is_enforced(run, monkeypatch, manner):
    monkeypatch.setattr("windvane.worker.launch.TIMEOUT_SLACK", 0)
    failure = run(manner + "time.sleep(300)", options=ONE_SECOND, timeout_seconds=1).result.failure
    assert (failure.kind, failure.message) == (
        "timeout",
        "The task ran past its execution_timeout of 1 s and was killed",
    )


def test_a_callback_runs_in_the_task_once_the_server_says_which(run):
    options = "on_failure_callback=lambda context: print('alert:', repr(context['exception']))"
    launch = run("1 / 0", options=options, prepare=lambda launch: setattr(launch, "callback", "failure"))
    assert "alert: ZeroDivisionError" in launch.log
    assert launch.exit.ran_callback


def test_a_process_that_dies_in_its_callback_keeps_its_result(run):
    options = "on_success_callback=lambda context: os._exit(9)"
    launch = run("pass", options=options, prepare=lambda launch: setattr(launch, "callback", "success"))
    assert (launch.result.outcome, launch.exit.ran_callback) == ("success", False)


@pytest.mark.parametrize("generation", [0, 1], ids=["keeper", "template"])
def test_losing_one_of_our_own_processes_costs_only_its_tasks(start, run, generation):
    launch = start(START_FAMILY + "time.sleep(300)")
    pids = processes_of(launch)
    os.kill(psutil.Process(pids[0]).parents()[generation].pid, signal.SIGKILL)
    assert launch.result.outcome == "failed"
    wait_for(lambda: not running(pids))
    assert run("pass").result.outcome == "success"
