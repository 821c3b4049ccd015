"""@dag, @task and @task_group: DAGs written as plain functions."""
