"""Real processes, set up through the admin's forms, with a real mail server and webhook."""

import pytest
import requests

from tests.support.inboxes import mail_server
from tests.support.installation import PASSWORD, USER, Installation
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

SECRET = "hunter2-of-the-warehouse"
DAG = """
import os, signal
from datetime import timedelta
from airflow.sdk import DAG, BaseHook, DeadlineAlert, DeadlineReference, SyncCallback, task
from airflow.utils.email import send_email

def late(context):
    send_email("ops@example.com", f"Late: {context['dag_run']['dag_id']}", "Hurry")

deadline = DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, timedelta(0), SyncCallback(late))
with DAG("etl", default_args={"email": "ops@example.com"}, deadline=deadline):
    @task
    def leak():
        password = BaseHook.get_connection("warehouse").password
        print("Logging in with", password)
        raise PermissionError(f"<{password}> is wrong")

    @task(retries=1, retry_delay=timedelta(0))
    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    leak(), die()
"""


def submit(browser, url, **fields):
    browser.get(url)
    reply = browser.post(url, fields | {"csrfmiddlewaretoken": browser.cookies["windvane_csrf"]})
    assert reply.history, reply.text


@pytest.mark.timeout(400)
def test_failures_and_a_dead_scheduler_are_told_of_though_the_sender_is_killed_too(webhook):
    with mail_server() as from_dags, mail_server() as from_rules, requests.Session() as browser:
        settings = from_dags.settings | {
            "AIRFLOW_CONN_WAREHOUSE": f"postgres://etl:{SECRET}@warehouse",
            "scheduler.scheduler_heartbeat_sec": 2,
        }
        with Installation(dags={"etl.py": DAG}, settings=settings, start=False, migrated=True) as site:
            for name in ("api-server", "scheduler", "dag-processor"):
                site.start(name)
            site.wait_for_api()
            add_rules(browser, site, webhook.url, from_rules.url)
            site.wait_for_run(site.trigger("etl"))

            wait_for(
                lambda: len(webhook.accepted) == len(from_rules.messages) == 2, "a notice for each cause"
            )
            wait_for(lambda: len(from_dags.messages) == 4, "the DAG's own emails")
            assert sorted(each["Subject"].strip().partition(" in ")[0] for each in from_dags.messages) == [
                "Failed: etl / die",
                "Failed: etl / leak",
                "Late: etl",
                "Retrying: etl / die",
            ]
            assert "&lt;***&gt; is wrong" in "".join(from_dags.texts())
            assert "Logging in with ***" in "".join(from_rules.texts())
            assert SECRET not in str([from_dags.texts(), from_rules.texts(), webhook.accepted])

            webhook.status = 503
            site.kill("scheduler")
            refused = "SELECT 1 FROM monitoring_delivery WHERE title LIKE '%scheduler%' AND error <> ''"
            wait_for(lambda: site.sql(refused) and len(from_rules.messages) == 3, "an attempt", every=0.5)
            site.kill("api-server")
            webhook.status = 200
            site.sql("DELETE FROM monitoring_lease")  # other tests wait out the lease and the pause
            site.sql("UPDATE monitoring_delivery SET attempt_at = created_at")
            site.start("api-server")
            pending = "SELECT 1 FROM monitoring_delivery WHERE state <> 'sent'"
            wait_for(lambda: not site.sql(pending), "the next attempt", seconds=120, every=0.5)
            assert webhook.titles()[2:] == ["Firing: No scheduler is running"]
            assert [each["Subject"] for each in from_rules.messages[2:]] == [
                "Firing: No scheduler is running"
            ]


def add_rules(browser, site, *urls):
    site.wait_for_dag("etl")
    submit(browser, f"{site.url}/login/", username=USER, password=PASSWORD)
    for number, url in enumerate(urls):
        submit(browser, f"{site.url}/admin/monitoring/channel/add/", name=f"channel {number}", new_url=url)
    for condition in ("failure", "component_down"):
        rule = {"is_enabled": "on", "channels": [1, 2], "gather_seconds": 0, "spacing_minutes": 5}
        submit(browser, f"{site.url}/admin/monitoring/rule/add/", name=condition, condition=condition, **rule)
