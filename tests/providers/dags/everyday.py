"""DAGs on the postgres, http and smtp providers."""

import json

from airflow.hooks.postgres_hook import PostgresHook
from airflow.operators.email import EmailOperator
from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator, SQLExecuteQueryOperator
from airflow.providers.http.hooks.http import HttpHook
from airflow.providers.http.operators.http import HttpOperator, SimpleHttpOperator
from airflow.providers.http.sensors.http import HttpSensor
from airflow.providers.postgres.operators.postgres import PostgresOperator
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG, Asset, task

ORDERS = Asset("orders", uri="postgresql://warehouse/shop/public/orders")

with DAG("orders", default_args={"http_conn_id": "shop", "postgres_conn_id": "warehouse"}):
    is_up = HttpSensor(task_id="is_up", endpoint="health", response_check=lambda reply: reply.json()["up"])
    create = PostgresOperator(task_id="create", sql="CREATE TABLE orders (id int, item text, price numeric)")
    fetch = SimpleHttpOperator(
        task_id="fetch", method="GET", endpoint="orders", response_filter=lambda reply: reply.json()
    )

    @task(outlets=[ORDERS])
    def load(orders):
        orders += HttpHook("GET", "shop").run("late-orders").json()
        PostgresHook("warehouse").insert_rows("orders", [list(order.values()) for order in orders])

    check = SQLColumnCheckOperator(
        task_id="check", conn_id="warehouse", table="orders", column_mapping={"id": {"max": {"equal_to": 3}}}
    )

    @task.sql(conn_id="warehouse")
    def total():
        return "SELECT sum(price), '{{ dag.dag_id }}' FROM orders"

    zone = PostgresOperator(
        task_id="zone", sql="SHOW DateStyle", runtime_parameters={"DateStyle": "ISO, DMY"}
    )
    report = EmailOperator(
        task_id="report",
        to="ops@example.com",
        subject="Sold {{ ti.xcom_pull('total')[0][0] }}",
        html_content=".",
    )
    is_up >> create >> load(fetch.output) >> check >> total() >> report

with DAG("deferred_http"):
    HttpOperator(
        task_id="fetch",
        http_conn_id="shop",
        method="GET",
        endpoint="late-orders",
        deferrable=True,
        response_filter=lambda reply: json.loads(reply.text)[0]["item"],
    )

with DAG("broken_query"):
    SQLExecuteQueryOperator(
        task_id="query",
        conn_id="warehouse",
        sql="SELECT * FROM nowhere",
        on_failure_callback=SmtpNotifier(to="ops@example.com", smtp_conn_id="mail"),
    )
