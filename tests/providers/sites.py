"""What the tests of whole DAGs share."""

from pathlib import Path


def dag_files(*names):
    return {name: Path(__file__).with_name("dags").joinpath(name).read_text() for name in names}


def add_connection(site, conn_id, conn_type, **fields):
    """In the database, so that workers and triggers must ask for it."""
    site.api("connections", "POST", {"connection_id": conn_id, "conn_type": conn_type, **fields})


def finished(site, run, expected="success"):
    state = site.wait_for_run(run)["state"]
    failed = [task_id for task_id, state in site.task_states(run).items() if state == "failed"]
    assert state == expected, "\n".join(site.task_log(run, task_id) for task_id in failed)
    return run


def returned(site, run, task_id, key="return_value"):
    return site.api(f"{run}/taskInstances/{task_id}/xcomEntries/{key}?deserialize=true")["value"]
