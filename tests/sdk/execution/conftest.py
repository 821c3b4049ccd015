from tests.task_bench import bench, dialect_2  # noqa: F401
