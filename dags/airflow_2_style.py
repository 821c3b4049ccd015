"""A file as it was written for Airflow 2. The old imports and argument names need no change."""

from datetime import datetime, timedelta

from airflow import DAG
from airflow.operators.dummy import DummyOperator
from airflow.operators.python import PythonOperator, ShortCircuitOperator


def find_new_files(**context):
    context["ti"].xcom_push(key="files", value=["a.csv", "b.csv"])
    return True  # False would skip all that follows


def load_files(**context):
    for name in context["ti"].xcom_pull(task_ids="any_new_files", key="files"):
        print(f"Loading {name} in run {context['run_id']}")


with DAG(
    dag_id="airflow_2_style",
    description="Loads new files every six hours, if there are any.",
    schedule_interval=timedelta(hours=6),
    start_date=datetime(2025, 1, 1),
    catchup=False,
    tags=["example"],
) as dag:
    start = DummyOperator(task_id="start")
    any_new_files = ShortCircuitOperator(task_id="any_new_files", python_callable=find_new_files)
    load = PythonOperator(task_id="load", python_callable=load_files)

    start >> any_new_files >> load
