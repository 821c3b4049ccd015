"""An Airflow DAG file that does not load."""

raise ValueError("broken on purpose")
