import json

import pytest
from cryptography.fernet import Fernet
from django.contrib.admin.models import LogEntry

from orchestrator.models import Connection, Event, Variable, fields
from tests.orchestrator.admin.client import Admin, said
from tests.orchestrator.api.rows import add_user

SECRET = "hunter2-hunter2"
EXTRA = json.dumps({"region": "eu", "token": SECRET})
FORM = {"conn_id": "web", "conn_type": "http"}


@pytest.fixture
def web(admin):
    admin.post("connection/add/", **FORM, new_password=SECRET, extra=EXTRA)
    return f"connection/{Connection.objects.get().pk}/"


def test_no_page_holds_a_stored_secret(admin, web):
    admin.post("variable/add/", key="api_key", value=SECRET)
    admin.post("variable/add/", key="job", value=EXTRA)
    first, second = (f"variable/{each.pk}/" for each in Variable.objects.all())
    viewer = Admin(add_user("view_connection", "view_variable"))

    paths = ["connection/", "variable/", *(f"{row}change/" for row in (web, first, second))]
    shown = [user.get(path).text for user in (admin, viewer) for path in paths]
    shown += [admin.get(f"{web}{page}/").text for page in ("history", "delete")]
    shown.append(admin.post(f"{web}change/", **FORM, port="x", new_password=SECRET).text)
    shown.append(repr([*Event.objects.values(), *LogEntry.objects.values()]))

    assert SECRET not in "".join(shown)
    assert "Enter the password again" in shown[-2]


def test_an_edit_keeps_the_secrets_that_it_did_not_touch(admin, web):
    admin.post(f"{web}change/", **FORM, extra='{"region": "us",\r\n"token": "***"}')

    stored = Connection.objects.get()
    assert (stored.password, json.loads(stored.extra)) == (SECRET, {"region": "us", "token": SECRET})


def test_a_password_is_replaced_to_the_letter_or_removed(admin, web):
    admin.post(f"{web}change/", **FORM, new_password=" new ")
    assert Connection.objects.get().password == " new "

    admin.post(f"{web}change/", **FORM, remove_password="on")
    assert Connection.objects.get().password == ""


def test_a_bad_extra_is_refused_with_its_cause(admin, web):
    for extra, cause in {
        "{'a': 1}": "line 1, column 2",
        "[1]": "Enter a JSON object",
        '{"token": "***",}': "not valid JSON",
        '{"secret": "***"}': "'secret' has none",
    }.items():
        assert cause in said(admin.post(f"{web}change/", **FORM, extra=extra))
    assert Connection.objects.get().extra == EXTRA


@pytest.mark.parametrize(
    ("key", "value", "sent"), [("token", SECRET, "***"), ("script", " a\r\nb\n\0", " a\r\nb\r\n\\x00")]
)
def test_editing_a_description_leaves_the_value_as_it_was(admin, key, value, sent):
    variable = Variable.objects.create(key=key, value=value)
    admin.post(f"variable/{variable.pk}/change/", key="renamed", value=sent, description="New.")

    assert Variable.objects.values_list("key", "value", "description").get() == (key, value, "New.")


def test_a_secret_under_a_lost_key_can_still_be_listed_and_deleted(admin, web, monkeypatch):
    Variable.objects.create(key="region", value="eu")
    monkeypatch.setattr(fields, "cipher", lambda: Fernet(Fernet.generate_key()))

    assert "a key that this server lacks" in admin.get("variable/").text
    assert "Add the old key" in said(admin.get(f"{web}change/"))
    for model in (Connection, Variable):
        admin.confirm(admin.act(f"{model._meta.model_name}/", "delete_selected", model.objects.only("pk")))
        assert not model.objects.exists()
