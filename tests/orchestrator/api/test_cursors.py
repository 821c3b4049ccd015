from orchestrator.models import DagRun
from tests.orchestrator.api.rows import add_dag, add_failed_run, add_run

RUNS = "dags/etl/dagRuns"


def walk(api, query, cursor, onward):
    pages = []
    while cursor is not None:
        page = api.get(f"{RUNS}?{query}&limit=2&cursor={cursor}")
        pages.append([run["dag_run_id"] for run in page["dag_runs"]])
        cursor = page[onward]
    return pages, page


def test_cursors_walk_any_order_both_ways_through_nulls_and_ties(api):
    add_dag()
    for day in range(5):
        (add_failed_run if day % 2 else add_run)(f"day{day}", day=day)
    for order in ("id", "-end_date", "duration", "state&order_by=-logical_date"):
        pages, last = walk(api, f"order_by={order}", "", "next_cursor")
        assert [name for page in pages for name in page] == api.listed(
            f"{RUNS}?order_by={order}", "dag_run_id"
        )
        assert walk(api, f"order_by={order}", last["previous_cursor"], "previous_cursor")[0] == pages[-2::-1]


def test_a_cursor_outlives_its_row_and_belongs_to_one_order(api):
    add_dag()
    for day in range(3):
        add_run(f"day{day}", day=day)
    cursor = api.get(f"{RUNS}?cursor=&limit=1")["next_cursor"]
    DagRun.objects.filter(run_id="day0").delete()

    assert api.listed(f"{RUNS}?cursor={cursor}", "dag_run_id") == ["day1", "day2"]
    api.get(f"{RUNS}?cursor={cursor}&order_by=-id", status=400)
