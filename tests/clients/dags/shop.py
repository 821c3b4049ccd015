"""DAGs that load alike on Airflow 2, Airflow 3 and Windvane."""

from datetime import datetime, timedelta

try:
    from airflow.sdk import DAG, Asset, Param, TaskGroup, task
except ImportError:
    from airflow import DAG
    from airflow.datasets import Dataset as Asset
    from airflow.decorators import task
    from airflow.models.param import Param
    from airflow.utils.task_group import TaskGroup

ORDERS, REFUNDS = Asset("s3://shop/orders", extra={"team": "sales"}), Asset("s3://shop/refunds")
START = datetime(2024, 1, 1)


@task(outlets=[ORDERS])
def extract():
    print("extracting")
    return {"rows": 2}


@task
def square(number):
    return number * number


@task
def check():
    raise ValueError("no rows")


@task
def publish():
    pass


with DAG("job", schedule=None, start_date=START, params={"size": Param(1, type="integer")}, tags=["shop"]):
    with TaskGroup("load") as load:
        square.expand(number=[1, 2])
    extract() >> load >> check() >> publish()

with DAG("daily", schedule="@daily", start_date=START, catchup=False, dagrun_timeout=timedelta(hours=1)):
    publish.override(pool="absent")()

with DAG("hourly", schedule=timedelta(hours=1), start_date=START, catchup=False, description="Each hour"):
    publish()

with DAG("report", schedule=[ORDERS, REFUNDS], start_date=START):
    publish()
