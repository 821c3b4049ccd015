"""Runs one function in another Python, which has neither the DAG file nor Windvane."""
