"""What a DAG file builds: DAGs, tasks, groups, params and the edges between them."""
