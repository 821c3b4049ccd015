import pytest


@pytest.fixture
def admin(database):
    from tests.orchestrator.admin.client import Admin  # Django is set up only after this file is read
    from tests.orchestrator.api.rows import add_superuser

    return Admin(add_superuser())
