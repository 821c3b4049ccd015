"""A deferred sensor: the triggerer does the waiting, so the task holds no worker slot meanwhile."""

from datetime import timedelta

from airflow.providers.standard.sensors.time_delta import WaitSensor
from airflow.sdk import DAG, task

with DAG("wait_without_a_worker", description="Lets a cache settle before it checks it.", tags=["example"]):

    @task
    def flush_cache() -> None:
        print("Flushing the cache")

    @task
    def check_cache() -> None:
        print("The cache is warm again")

    settle = WaitSensor(task_id="settle", time_to_wait=timedelta(seconds=5), deferrable=True)
    flush_cache() >> settle >> check_cache()
