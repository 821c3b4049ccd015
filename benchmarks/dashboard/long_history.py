"""Each page and each of the admin's lists, with a short history and with a million task instances.

    python -m benchmarks.dashboard.long_history

Twenty DAGs of fifty tasks have 25 runs each, and then 1,000. Each task instance has one event.
"""

import sys
import time

from benchmarks.dashboard import percentile, quietly
from tests.dashboard.feed import Login
from tests.dashboard.outside_pytest import django_in_a_scratch_home

DAGS, TASKS = 20, 50
FEW_RUNS, MANY_RUNS = 25, 1000
REQUESTS = 5
TARGET_MS = 500

ADMIN = "/admin/orchestrator/"
ADMIN_LISTS = [
    "dag/",
    "dagrun/",
    "dagrun/?q=dag_07",
    "taskinstance/",
    "taskinstance/?q=task_07",
    "taskinstance/?q=nothing",
    "taskinstance/?state__exact=failed",
    "xcom/",
    "pool/",
]


def main():
    with quietly(), django_in_a_scratch_home():
        from tests.dashboard.history import add_history, add_long_history
        from tests.dashboard.pages import every_page
        from tests.dashboard.stage import api_server_alone
        from tests.orchestrator.engine import Engine, task

        with api_server_alone("local") as site:
            tasks = [task(f"task_{n:02}") for n in range(TASKS)]
            dags = [Engine().load(f"dag_{n:02}", *tasks) for n in range(DAGS)]
            for dag in dags:
                add_history(dag, runs=FEW_RUNS)
            shown = dags[0].runs.latest("run_after").task_instances.first()
            paths = [*every_page(shown), "/tasks/?state=failed", *(ADMIN + each for each in ADMIN_LISTS)]
            short = measure(site, paths)
            for dag in dags:
                add_long_history(dag, runs=MANY_RUNS - FEW_RUNS)
            long = measure(site, paths)

    print(f"{'short':>8} {'long':>8}  median of {REQUESTS}, in ms")
    for path in paths:
        print(f"{short[path]:8.0f} {long[path]:8.0f}  {path}")
    sys.exit(max(long.values()) >= TARGET_MS)


def measure(site, paths):
    site.sql("VACUUM ANALYZE")  # as autovacuum would have, over the time that such a history takes
    login = Login(site)

    def milliseconds(path):
        started = time.perf_counter()
        login.get(path)
        return (time.perf_counter() - started) * 1000

    return {path: percentile([milliseconds(path) for _ in range(REQUESTS)], 50) for path in paths}


if __name__ == "__main__":
    main()
