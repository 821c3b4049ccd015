"""The memory of one triggerer that awaits 5,000 timers: `python -m benchmarks.deferred [COUNT]`.

A whole installation on PostgreSQL runs a mapped task, each instance of which defers for a day.
It exits with 1 if the triggerer's processes take 300 MB or more, or if a task holds a slot.
"""

import sys

import psutil

from tests.support.installation import Installation
from tests.support.waiting import wait_for

MB = 1_000_000
TARGET_BYTES = 300 * MB

DAG = """
from datetime import timedelta
from airflow.providers.standard.triggers.temporal import DateTimeTrigger
from airflow.sdk import DAG, BaseOperator, timezone

class Timer(DateTimeTrigger):
    def serialize(self):
        return "timers.Timer", super().serialize()[1]

    async def run(self):
        self.log.info("The timer runs.")
        async for event in super().run():
            yield event

class Wait(BaseOperator):
    def __init__(self, number, **options):
        super().__init__(**options)

    def execute(self, context):
        self.defer(trigger=Timer(timezone.utcnow() + timedelta(days=1)), method_name="execute")

with DAG("timers"):
    Wait.partial(task_id="wait").expand(number=list(range(%d)))
"""


def main(count):
    settings = {"core.max_map_length": count, "core.parallelism": 4}
    with Installation("local", dags={"timers.py": DAG % count}, settings=settings) as site:

        def instances(condition):
            return site.sql(f"SELECT count(*) FROM orchestrator_taskinstance WHERE {condition}")[0][0]

        def running_timers():
            return sum("The timer runs." in log.read_text() for log in site.home.glob("logs/**/*.log"))

        site.wait_for_dag("timers")
        wait_for(lambda: "Triggerer started" in site.output("triggerer"), "the triggerer")
        report("idle", site.pid("triggerer"))
        site.trigger("timers")
        wait_for(lambda: instances("state = 'deferred'") == count, "the deferrals", seconds=3600, every=5)
        wait_for(lambda: running_timers() == count, "every timer to run", every=2)
        resident = report(f"{count:,} timers", site.pid("triggerer"))
        print(f"Slots held: {(slots := instances('launch_id IS NOT NULL'))}")
        site.processes.clear()  # or their output would be printed
    return resident < TARGET_BYTES and not slots


def report(label, pid):
    """The sum of resident sizes counts shared pages more than once, and so errs on the high side."""
    parent = psutil.Process(pid)
    sizes = [process.memory_info().rss for process in (parent, *parent.children(recursive=True))]
    parts = " + ".join(f"{size / MB:.0f}" for size in sizes)
    print(f"Triggerer, {label}: {sum(sizes) / MB:.0f} MB resident ({parts}, by process)", flush=True)
    return sum(sizes)


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 5000))
