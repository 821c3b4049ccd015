import pytest

from tests.cli.conftest import windvane  # noqa: F401
from tests.orchestrator.conftest import clock  # noqa: F401


@pytest.fixture
def engine(sqlite_database, clock):  # noqa: F811
    from tests.orchestrator.engine import Engine  # needs Django set up

    return Engine(clock)
