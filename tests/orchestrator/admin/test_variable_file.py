import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from orchestrator.models import Event, Variable
from tests.orchestrator.admin.client import Admin, said
from tests.orchestrator.api.rows import add_user

FILE = '{\n "city": "Zürich",\n "batch": {"size": 25},\n "owner": {"value": 7, "description": "Who"}\n}\n'


def upload(admin, content, on_conflict="fail", **options):
    file = SimpleUploadedFile("variables.json", content)
    return said(admin.post("variable/import/", file=file, on_conflict=on_conflict, **options))


def stored():
    return dict(Variable.objects.values_list("key", "value"))


def test_a_file_reads_the_same_however_it_was_saved(admin):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        Variable.objects.all().delete()
        assert "3 created" in upload(admin, FILE.replace("\n", "\r\n").encode(encoding))
        assert stored() == {"city": "Zürich", "batch": '{"size": 25}', "owner": "7"}
    assert Variable.objects.get(key="owner").description == "Who"


def test_a_bad_file_imports_nothing_and_names_the_cause(admin):
    for content, cause in {
        FILE.encode("cp1252"): "Save it as UTF-8",
        b'{"a": 1,\n "b": 2,}': "line 2",
        b'{"a": 1, "a": 2}': "'a' twice",
        b"[1]": "one JSON object",
        b'{"a": 1, "": 2}': "invalid key",
        b'{"a": 1, "b\\u0000": 2}': "NUL",
        b'{"a": 1, "token": "***"}': "Variable 'token' has none",
        b'{"a": 1, "job": {"token": "***"}}': "'token' has none",
        b"[" * 100_000: "too deep",
    }.items():
        assert cause in upload(admin, content)
        assert stored() == {}


def test_numbers_are_imported_as_they_were_written(admin):
    upload(admin, b'{"version": 3.10, "price": 12345678901234567.89, "on": true}')

    assert stored() == {"version": "3.10", "price": "12345678901234567.89", "on": "true"}


@pytest.mark.parametrize(
    ("on_conflict", "result"),
    [("fail", {"b": "old"}), ("skip", {"a": "new", "b": "old"}), ("overwrite", {"a": "new", "b": "new"})],
)
def test_the_user_chooses_what_becomes_of_existing_keys(admin, on_conflict, result):
    Variable.objects.create(key="b", value="old")
    upload(admin, b'{"a": "new", "b": "new"}', on_conflict)

    assert stored() == result


def test_overwriting_takes_the_permission_to_change(admin):
    upload(Admin(add_user("add_variable", "view_variable")), b'{"a": "new"}', "overwrite", status=403)

    assert stored() == {}


def test_an_export_comes_back_to_the_letter_and_is_audited(admin):
    values = {"token": "s3cret", "spaced": '{ "value":1.10 }', "odd": "\0\ud800\r\n", "empty": ""}
    Variable.objects.bulk_create(Variable(key=k, value=v, description=k[3:]) for k, v in values.items())
    before = set(Variable.objects.values_list("key", "value", "description"))
    exported = admin.act("variable/", "export", Variable.objects.all()).content
    assert Event.objects.filter(actor="root", code="exported").count() == len(values)

    Variable.objects.all().delete()
    upload(admin, exported)
    assert set(Variable.objects.values_list("key", "value", "description")) == before


def test_only_an_administrator_exports_a_secret(admin):
    plain, secret = (Variable.objects.create(key=key, value="x") for key in ("region", "token"))
    viewer = Admin(add_user("view_variable"))

    assert json.loads(viewer.act("variable/", "export", [plain]).content) == {"region": "x"}
    assert "Only an administrator" in said(viewer.act("variable/", "export", [plain, secret]))
