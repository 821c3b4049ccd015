"""Sends the same requests to Airflow and to Windvane, and compares statuses and shapes."""
