"""Dynamic mapping: one task, or one group, with an instance for each of its inputs."""
