"""Classic operators on a cron schedule in a time zone, with templates and a task group."""

import pendulum

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, TaskGroup

TABLES = ["customers", "orders"]


def check_row_count(table: str, rows: str) -> None:
    if int(rows) == 0:
        raise ValueError(f"The export of {table} is empty.")
    print(f"{table} has {rows} rows")


with DAG(
    "nightly_export",
    description="Exports each table at 02:30 Paris time on weekdays, and checks the result.",
    schedule="30 2 * * 1-5",
    start_date=pendulum.datetime(2025, 1, 1, tz="Europe/Paris"),
    catchup=False,
    max_active_runs=1,
    default_args={"owner": "data-platform"},
    tags=["example"],
):
    done = EmptyOperator(task_id="done")

    for table in TABLES:
        with TaskGroup(table):
            # Values reach the shell as variables, so it never takes them for code.
            # The last line of output becomes the task's XCom.
            export = BashOperator(
                task_id="export",
                bash_command='echo "Exporting $TABLE for $DAY"; echo $((RANDOM + 1))',
                env={"TABLE": table, "DAY": "{{ dag_run.run_after | ds }}"},
                append_env=True,
            )
            check = PythonOperator(
                task_id="check", python_callable=check_row_count, op_args=[table, export.output]
            )
        check >> done
