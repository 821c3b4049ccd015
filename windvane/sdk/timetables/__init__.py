"""When a DAG runs, and what span of time each run covers."""
