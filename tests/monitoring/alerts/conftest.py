import pytest

from tests.orchestrator.conftest import clock  # noqa: F401
from tests.support.inboxes import Webhook


@pytest.fixture
def webhook():
    with Webhook() as webhook:
        yield webhook


@pytest.fixture
def site(sqlite_database, clock):  # noqa: F811
    from tests.monitoring.alerts.site import Site  # needs Django set up

    return Site(clock)


@pytest.fixture
def site_on_each_database(database, clock):  # noqa: F811
    from tests.monitoring.alerts.site import Site

    return Site(clock)
