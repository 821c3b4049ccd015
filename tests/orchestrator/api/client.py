import json
from functools import partialmethod

from django.test import Client

from orchestrator.api.authentication import issue_token


class Api:
    """Calls the API as one user. Each call checks its status and returns the body."""

    def __init__(self, user, version="v2"):
        self.version = version
        self.http = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {issue_token(user)}"})

    def send(self, method, path, body=None):
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        return self.http.generic(method, f"/api/{self.version}/{path}", data, "application/json")

    def call(self, method, path, body=None, *, status=200):
        response = self.send(method, path, body)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    get = partialmethod(call, "GET")
    post = partialmethod(call, "POST")
    put = partialmethod(call, "PUT")
    patch = partialmethod(call, "PATCH")
    delete = partialmethod(call, "DELETE", status=204)

    def listed(self, path, field):
        """One field of each item in a collection."""
        [items] = (value for value in self.get(path).values() if isinstance(value, list))
        return [item[field] for item in items]
