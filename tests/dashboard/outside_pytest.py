"""For scripts that borrow the tests' parts: the benchmarks, and the maker of pictures."""

import os
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from windvane.cli.environment import set_up_django


@contextmanager
def django_in_a_scratch_home():
    """Import whatever touches the models only inside this."""
    for name in [name for name in os.environ if name.startswith(("AIRFLOW_", "WINDVANE_"))]:
        del os.environ[name]
    with TemporaryDirectory() as home:
        os.environ["WINDVANE_HOME"] = home
        set_up_django()
        yield
