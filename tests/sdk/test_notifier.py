import asyncio

from airflow.notifications.basenotifier import BaseNotifier
from airflow.sdk import DAG


class Pager(BaseNotifier):
    template_fields = ("team", "message")

    def __init__(self, message, **options):
        super().__init__(**options)
        self.team, self.message, self.sent = "data", message, []

    def notify(self, context):
        self.sent.append(self.message)

    async def async_notify(self, context):
        self.notify(context)


def test_one_notifier_is_rendered_anew_for_each_event():
    pager = Pager("{{ team }}: {{ shout(run_id) }}")
    dag = DAG("paging", user_defined_macros={"shout": str.upper})
    pager({"dag": dag, "run_id": "first"})
    pager({"dag": dag, "run_id": "second"})
    assert pager.sent == ["data: FIRST", "data: SECOND"]


def test_a_notifier_can_be_awaited():
    pager = Pager("{{ run_id }}", context={"run_id": "late"})
    asyncio.run(asyncio.wait_for(pager, timeout=5))
    assert pager.sent == ["late"]
