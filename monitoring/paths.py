"""The dashboard's pages that notices and reasons link to."""

from urllib.parse import quote

from orchestrator.paths import prefixed


def dag(dag_id: str) -> str:
    return prefixed(f"/dags/{quote(dag_id, safe='')}/")


def run(dag_id: str, run_id: str) -> str:
    return f"{dag(dag_id)}runs/{quote(run_id, safe='')}/"
