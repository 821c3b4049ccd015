import pytest


@pytest.fixture
def roles(sqlite_database):
    from orchestrator.access.roles import create_roles  # Django is set up only after this file is read

    create_roles()
