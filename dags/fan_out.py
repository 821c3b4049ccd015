"""One task for each item that an earlier task finds, and a last one that gathers their results."""

from airflow.sdk import Param, dag, get_current_context, task


@dag(
    description="Counts the rows of each region side by side, and adds them up.",
    params={"regions": Param(["north", "south", "east", "west"], type="array", items={"type": "string"})},
    tags=["example"],
)
def fan_out():
    @task
    def list_regions(params: dict) -> list[str]:
        return params["regions"]

    # The dashboard names each instance by its region instead of its number.
    @task(map_index_template="{{ region }}")
    def count_rows(table: str, region: str) -> int:
        get_current_context()["region"] = region
        print(f"Counting {table} in {region}")
        return 100 * len(region)

    @task
    def add_up(counts) -> int:
        return sum(counts)

    add_up(count_rows.partial(table="orders").expand(region=list_regions()))


fan_out()
