import pytest


@pytest.fixture
def api(database):
    from tests.orchestrator.api.client import Api  # Django is set up only after this file is read
    from tests.orchestrator.api.rows import add_superuser

    return Api(add_superuser())
