"""What people and workers can do, written once for every front end.

An action reads what it changes inside its own transaction, so the rows that it is given may be stale.
It refuses with a `windvane.errors.WindvaneError`.
"""
