"""The dashboard's benchmarks. Each prints its figures, and exits with 1 if it misses a target."""

import io
import math
from contextlib import contextmanager, redirect_stdout


def percentile(values, percent):
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def spread(milliseconds):
    median, high = (percentile(milliseconds, percent) for percent in (50, 95))
    return (
        f"median {median:.0f} ms, p95 {high:.0f} ms, worst {max(milliseconds):.0f} ms (n={len(milliseconds)})"
    )


@contextmanager
def quietly():
    """An installation prints its servers' logs when it ends. Show them only after an error."""
    with redirect_stdout(io.StringIO()) as output:
        try:
            yield
        except Exception as error:
            error.add_note(output.getvalue())
            raise
