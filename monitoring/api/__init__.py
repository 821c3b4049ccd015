"""The routes that Windvane adds to Airflow's REST API: why, where the time went, and what broke."""
