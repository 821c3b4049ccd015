"""Whole installations under faults. Tasks leave marks in files, and wait at gates that the test opens."""

from contextlib import ExitStack

import psutil
import pytest

from tests.support.installation import Installation, is_running
from tests.support.waiting import wait_for

IMPATIENT = {
    "scheduler.task_instance_heartbeat_timeout": 6,
    "scheduler.launch_resend_interval": 0.5,
    "scheduler.scheduler_heartbeat_sec": 0.5,
    "workers.min_heartbeat_interval": 0.5,
}

PROPS = """
import os, pathlib, time

HERE = pathlib.Path(__file__).parent.parent


def mark(name, text=None):
    with (HERE / f"{name}.marks").open("a") as file:
        file.write(f"{os.getpid() if text is None else text}\\n")


def wait_at(gate):
    while not (HERE / f"{gate}.open").exists():
        time.sleep(0.02)
"""

HELD = """
from airflow.sdk import dag, task
from props import mark, wait_at

@dag
def held():
    @task(retries={retries}, retry_delay=0, on_failure_callback=lambda context: mark("alert"))
    def work():
        print("working")
        mark("began")
        wait_at("work")
        mark("finished")
        return "result"

    work()

held()
"""


class Site(Installation):
    def marks(self, name):
        path = self.home / f"{name}.marks"
        return path.read_text().splitlines() if path.exists() else []

    def wait_for_process(self, name, nth=1):
        """The process that left that mark."""
        wait_for(lambda: len(self.marks(name)) >= nth, f"mark {nth} of {name}")
        return psutil.Process(int(self.marks(name)[nth - 1]))

    def open(self, gate):
        (self.home / f"{gate}.open").touch()

    def wait_for_reason(self, code):
        query = f"SELECT reason FROM orchestrator_taskinstance WHERE reason_code = '{code}'"
        return wait_for(lambda: self.sql(query), f"the reason {code}", every=0.1)[0][0]

    def tries(self):
        return self.sql(
            "SELECT try_number, outcome FROM orchestrator_launch WHERE kind = 'task' ORDER BY created_at"
        )


def wait_for_end(*processes):
    wait_for(lambda: not any(map(is_running, processes)), "the processes to end")


@pytest.fixture
def start():
    with ExitStack() as held:

        def start(mode, source=None, *, retries=0, **settings):
            dags = {"props.py": PROPS, "dag.py": source or HELD.format(retries=retries)}
            settings = {name.replace("__", "."): value for name, value in settings.items()}
            return held.enter_context(Site(mode, dags=dags, settings=IMPATIENT | settings))

        yield start
