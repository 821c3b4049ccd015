"""What an installation adds to every DAG: plugins, listeners and cluster policies."""
