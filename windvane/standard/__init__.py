"""The built-in operators and hooks: what Airflow ships as its standard provider."""
