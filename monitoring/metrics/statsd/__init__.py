"""What StatsD gets, under Airflow's names."""
