from types import SimpleNamespace

import pytest

from tests.support.installation import Installation
from windvane.cli import main


@pytest.fixture
def windvane(capsys):
    """Runs a command in this process."""

    def windvane(*words):
        try:
            code = main(words)
        except SystemExit as ending:
            code = ending.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return windvane


@pytest.fixture
def site():
    """An empty home on SQLite, in which nothing has been started."""
    with Installation(start=False) as site:
        yield site
