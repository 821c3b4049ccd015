"""DAGs on the providers that reach other machines and programs."""

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.databricks.operators.databricks import DatabricksRunNowOperator
from airflow.providers.sftp.operators.sftp import SFTPOperator
from airflow.providers.sftp.sensors.sftp import SFTPSensor
from airflow.providers.slack.notifications.slack import send_slack_notification
from airflow.providers.slack.notifications.slack_webhook import send_slack_webhook_notification
from airflow.providers.smtp.notifications.smtp import send_smtp_notification
from airflow.providers.sqlite.operators.sqlite import SqliteOperator
from airflow.providers.ssh.operators.ssh import SSHOperator
from airflow.sdk import DAG, Variable, task

FOLDER = "{{ params.folder }}"

with DAG("ssh", params={"folder": ""}, default_args={"ssh_conn_id": "box", "sftp_conn_id": "box"}):
    (
        SFTPOperator(task_id="put", local_filepath=f"{FOLDER}/sent", remote_filepath=f"{FOLDER}/there")
        >> SSHOperator(task_id="run", command=f"cd {FOLDER} && tr a-z A-Z < there | tee made")
        >> SFTPSensor(task_id="sense", path=f"{FOLDER}/made")
        >> SFTPOperator(
            task_id="get", operation="get", local_filepath=f"{FOLDER}/back", remote_filepath=f"{FOLDER}/made"
        )
    )
    SFTPSensor(task_id="defer", path=f"{FOLDER}/late", deferrable=True, poke_interval=1)

with DAG("alarm"):
    NEWS = "{{ ti.task_id }} failed: {{ exception }}"

    @task(
        on_failure_callback=[
            send_slack_notification(text=NEWS, channel="#ops", base_url=Variable.get("slack_url", None)),
            send_slack_webhook_notification(text=NEWS, slack_webhook_conn_id="webhook"),
            send_smtp_notification(to="ops@example.com", subject=NEWS, html_content="See the log."),
        ]
    )
    def load():
        raise ValueError("no rows")

    load()

with DAG("spark", params={"folder": ""}):
    SparkSubmitOperator(
        task_id="count",
        application=f"{FOLDER}/job.py",
        application_args=[f"{FOLDER}/sum"],
        conf={"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"},
    )

with DAG("databricks"):
    DatabricksRunNowOperator(task_id="run", job_id=7, polling_period_seconds=1, deferrable=True)

with DAG("sqlite"):
    SqliteOperator(task_id="add", sql="SELECT 1 + ?", parameters=[2], handler=lambda rows: [*rows.fetchone()])
