from datetime import UTC, datetime

import pytest
import time_machine

NOON = datetime(2030, 6, 12, 12, tzinfo=UTC)


@pytest.fixture
def clock():
    """Stands at NOON until a test moves it."""
    with time_machine.travel(NOON, tick=False) as traveller:
        yield traveller


@pytest.fixture
def engine(database, clock):
    from tests.orchestrator.engine import Engine  # needs Django set up

    return Engine(clock)
