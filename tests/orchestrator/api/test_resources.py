import json

from django.db import connection

from orchestrator.models import Connection, Event, Pool, Variable
from tests.orchestrator.api.rows import add_dag, add_run, start, task

SECRET = "hunter2-hunter2"
WAREHOUSE = {
    "connection_id": "warehouse",
    "conn_type": "postgres",
    "password": SECRET,
    "extra": json.dumps({"region": "eu", "auth": {"api_key": SECRET}}),
}


def test_a_variable_is_created_changed_and_deleted(api):
    assert api.post("variables", {"key": "team/a", "value": " 1\n"}, status=201)["value"] == " 1\n"
    api.post("variables", {"key": "team/a", "value": "2"}, status=409)
    api.patch("variables/team%2Fa", {"key": "other", "value": "2"}, status=400)

    assert api.patch("variables/team%2Fa", {"key": "team/a", "value": {"é": 1}})["value"] == '{"é": 1}'
    api.delete("variables/team%2Fa")
    api.get("variables/team%2Fa", status=404)
    assert [event.code for event in Event.objects.order_by("pk")] == ["created", "changed", "deleted"]


def test_no_answer_event_or_table_holds_a_secret(api):
    answers = [
        api.post("connections", WAREHOUSE, status=201),
        api.post("connections", WAREHOUSE, status=409),
        api.post("connections", {**WAREHOUSE, "extra": f"{{{SECRET}"}, status=422),
        api.post("variables", {"key": "DB_PASSWORD", "value": SECRET}, status=201),
        api.post("variables", {"key": "settings", "value": WAREHOUSE}, status=201),
        *map(api.get, ["connections", "connections/warehouse", "variables", "variables/settings"]),
    ]
    with connection.cursor() as cursor:
        for model in (Connection, Variable, Event):
            cursor.execute(f"SELECT * FROM {model._meta.db_table}")
            answers.append(cursor.fetchall())

    assert SECRET not in repr(answers)
    assert json.loads(answers[0]["extra"]) == {"region": "eu", "auth": {"api_key": "***"}}


def test_what_was_read_can_be_edited_and_sent_back_without_losing_its_secrets(api):
    shown = api.post("connections", WAREHOUSE, status=201)
    api.patch("connections/warehouse", {**shown, "port": 5432, "extra": shown["extra"].replace("eu", "us")})

    stored = Connection.objects.get()
    assert (stored.password, stored.port) == (SECRET, 5432)
    assert json.loads(stored.extra) == {"region": "us", "auth": {"api_key": SECRET}}


def test_a_copy_of_what_was_read_is_refused_because_it_holds_masks(api):
    shown = api.post("connections", WAREHOUSE, status=201)

    for masked in ({"password": None}, {"extra": None}):
        answer = api.post("connections", {**shown, "connection_id": "copy", **masked}, status=400)
        assert "*** stands for a stored secret" in answer["detail"]
    api.post("variables", {"key": "api_token", "value": "***"}, status=400)


def test_null_removes_a_password_and_leaving_it_out_keeps_it(api):
    api.post("connections", WAREHOUSE, status=201)
    named = {"connection_id": "warehouse", "conn_type": "postgres"}

    assert api.patch("connections/warehouse", named)["password"] == "***"
    assert api.patch("connections/warehouse", {**named, "password": None})["password"] is None


def test_a_pool_shows_the_slots_in_use(api):
    api.post("pools", {"name": "gpu", "slots": 3}, status=201)
    add_dag(task={"pool": "gpu", "pool_slots": 2})
    add_run()
    start(task("extract"))

    pool = api.patch("pools/gpu", {"slots": 5})
    assert (pool["running_slots"], pool["occupied_slots"], pool["open_slots"]) == (2, 2, 3)
    assert api.listed("pools?order_by=-name", "name") == ["gpu", "default_pool"]


def test_the_default_pool_stays(api):
    api.delete("pools/default_pool", status=400)
    api.patch("pools/default_pool", {"pool": "other"}, status=400)
    assert Pool.objects.get().name == "default_pool"
