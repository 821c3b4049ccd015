"""Airflow 2's stable REST API: the views of version 2, under the older names and in the older shapes."""
