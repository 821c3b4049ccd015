"""A DAG that people trigger: validated params choose a branch, and the branches join again.

windvane dags test full_or_incremental --conf '{"mode": "full"}'
"""

from airflow.sdk import Label, Param, dag, task


@dag(
    description="Reloads everything, or only the last few days.",
    params={
        "mode": Param("incremental", enum=["incremental", "full"]),
        "days": Param(3, type="integer", minimum=1, maximum=30, description="For an incremental load."),
    },
    tags=["example"],
)
def full_or_incremental():
    @task.branch
    def choose(params: dict) -> str:
        return "load_everything" if params["mode"] == "full" else "load_recent_days"

    @task
    def load_everything() -> None:
        print("Loading all history")

    @task
    def load_recent_days(params: dict) -> None:
        print(f"Loading the last {params['days']} days")

    # One branch is always skipped, and the default rule would skip this task too.
    @task(trigger_rule="none_failed_min_one_success")
    def refresh_reports() -> None:
        print("Refreshing the reports")

    choice, refresh = choose(), refresh_reports()
    choice >> Label("full") >> load_everything() >> refresh
    choice >> Label("incremental") >> load_recent_days() >> refresh


full_or_incremental()
