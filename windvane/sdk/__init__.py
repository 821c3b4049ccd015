"""What DAG files are written with, and what runs them inside a task's process."""
