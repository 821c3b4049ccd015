from functools import cache

import pytest


@pytest.fixture
def settled_rights(monkeypatch):
    """For thousands of requests by users whose rights stay as they are: each user's are read once."""
    from orchestrator.access import rights

    monkeypatch.setattr(rights, "_read", cache(rights._read))


@pytest.fixture
def roles(sqlite_database):
    from orchestrator.access.roles import create_roles  # Django is set up only after this file is read

    create_roles()
