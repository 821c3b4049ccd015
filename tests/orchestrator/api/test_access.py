import re
from datetime import timedelta

import jwt
import pytest
from django.contrib.auth.models import Permission
from django.test import Client
from django.utils import timezone

from orchestrator.api import authentication
from orchestrator.api.endpoint import PublicEndpoint
from orchestrator.api.v2.urls import urlpatterns
from orchestrator.models import Server
from tests.orchestrator.api.client import Api
from tests.orchestrator.api.rows import PASSWORD, add_superuser, add_user

pytestmark = pytest.mark.usefixtures("sqlite_database")

ROUTES = [
    (method, re.sub("<[^>]+>", "1", str(route.pattern)))
    for route in urlpatterns
    if not issubclass(route.callback.cls, PublicEndpoint)
    for method in route.callback.cls().allowed_methods
]


def log_in(password, username="root"):
    return Client().post("/auth/token", {"username": username, "password": password}, "application/json")


def status_with(token):
    return Client().get("/api/v2/dags", headers={"Authorization": f"Bearer {token}"}).status_code


def test_a_password_buys_a_token():
    add_superuser()
    answer = log_in(PASSWORD)

    assert answer.status_code == 201
    assert status_with(answer.json()["access_token"]) == 200
    assert [log_in(*wrong).status_code for wrong in [("no",), (PASSWORD, "nobody"), ("",)]] == [401, 401, 400]


@pytest.mark.parametrize("change", [{"is_active": False}, {"password": "another hash"}])
def test_a_token_ends_when_its_user_is_disabled_or_gets_a_new_password(change):
    user = add_superuser()
    token = authentication.issue_token(user)
    type(user).objects.update(**change)

    assert status_with(token) == 401


def test_a_token_lasts_a_day(monkeypatch):
    user, now, statuses = add_superuser(), timezone.now(), []
    for age in (timedelta(hours=23), timedelta(hours=25)):
        monkeypatch.setattr(timezone, "now", lambda age=age: now - age)
        statuses.append(status_with(authentication.issue_token(user)))

    assert statuses == [200, 401]


def test_a_token_from_another_installation_is_refused():
    claims = jwt.decode(authentication.issue_token(add_superuser()), options={"verify_signature": False})

    assert status_with(jwt.encode(claims, "k" * 32)) == status_with("nonsense") == 403


def test_every_route_needs_a_token_and_a_browser_session_is_not_one():
    browser = Client()
    browser.force_login(add_superuser())

    assert {browser.generic(method, f"/api/v2/{path}").status_code for method, path in ROUTES} == {401}


def test_every_route_needs_a_permission_and_viewers_can_only_read():
    views = Permission.objects.filter(codename__startswith="view_").values_list("codename", flat=True)
    nobody, viewer, root = Api(add_user()), Api(add_user(*views)), Api(add_superuser())
    for method, path in ROUTES:
        refused = [each.send(method, path).status_code == 403 for each in (nobody, viewer, root)]
        reads = method == "GET" or path.endswith("/list")
        assert refused == [True, not reads, False], (method, path)


def test_health_needs_no_login_and_says_what_is_down():
    now = timezone.now()
    for role, expires_at in [("scheduler", now + timedelta(hours=1)), ("dag-processor", now)]:
        Server.objects.create(name=role, role=role, up_since=now, seen_at=now, expires_at=expires_at)

    assert {name: part["status"] for name, part in Client().get("/api/v2/monitor/health").json().items()} == {
        "metadatabase": "healthy",
        "scheduler": "healthy",
        "dag_processor": "unhealthy",
        "triggerer": None,
    }
