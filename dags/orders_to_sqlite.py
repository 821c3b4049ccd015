"""An ETL into SQLite that is safe to run twice, and a report that runs whenever it has loaded something."""

import random
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

from airflow.sdk import Asset, Metadata, dag, task

DATABASE = Path(tempfile.gettempdir(), "windvane-example-orders.db")  # so both DAGs need one machine
orders = Asset("example_orders", uri=DATABASE.as_uri())


@dag(
    description="Loads each day's orders into SQLite.",
    schedule="@daily",
    start_date=datetime(2025, 1, 1),
    catchup=False,
    tags=["example"],
)
def orders_to_sqlite():
    @task
    def extract(dag_run) -> dict:
        day = f"{dag_run.logical_date or dag_run.run_after:%Y-%m-%d}"
        shop = random.Random(day)  # stands in for an API
        return {"day": day, "prices": [f"{shop.uniform(-5, 80):.2f}" for _ in range(50)]}

    @task
    def transform(prices: list[str]) -> list[int]:
        return [cents for price in prices if (cents := round(float(price) * 100)) > 0]

    @task(outlets=[orders])
    def load(day: str, amounts: list[int]) -> Iterator[Metadata]:
        # One transaction replaces the whole day, so a retry or a clear never counts an order twice.
        with closing(sqlite3.connect(DATABASE)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS orders (day TEXT, cents INTEGER)")
            database.execute("DELETE FROM orders WHERE day = ?", [day])
            database.executemany("INSERT INTO orders VALUES (?, ?)", [(day, cents) for cents in amounts])
        yield Metadata(orders, {"day": day, "rows": len(amounts)})

    extracted = extract()
    load(extracted["day"], transform(extracted["prices"]))


@dag(description="Sums each day that orders_to_sqlite has loaded.", schedule=orders, tags=["example"])
def orders_report():
    @task
    def report(triggering_asset_events) -> None:
        for day in sorted({event.extra["day"] for event in triggering_asset_events[orders]}):
            with closing(sqlite3.connect(DATABASE)) as database:
                (cents,) = database.execute("SELECT sum(cents) FROM orders WHERE day = ?", [day]).fetchone()
            print(f"{day}: {cents / 100:.2f}")

    report()


orders_to_sqlite()
orders_report()
