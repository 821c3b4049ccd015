"""Airflow 3's REST API. Each module holds one resource: its shapes, its filters and its views."""
