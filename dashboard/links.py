"""The addresses of pages. Lists make thousands, for which `reverse` is too slow."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from django.http import HttpRequest, HttpResponse

from orchestrator.paths import prefixed


def segment(text: str) -> str:
    return quote(text, safe="")


def dag(dag_id: str) -> str:
    return prefixed(f"/dags/{segment(dag_id)}/")


def run(dag_id: str, run_id: str) -> str:
    return f"{dag(dag_id)}runs/{segment(run_id)}/"


def task(dag_id: str, run_id: str, task_id: str, map_index: int = -1) -> str:
    mapped = f"mapped/{map_index}/" if map_index >= 0 else ""
    return f"{run(dag_id, run_id)}tasks/{segment(task_id)}/{mapped}"


def query(**params: Any) -> str:
    return "?" + urlencode(_given(params), doseq=True)


def replace_in_address_bar(
    request: HttpRequest, response: HttpResponse, params: Mapping[str, Any]
) -> HttpResponse:
    """After htmx swaps one part of a page, put that part's parameters in the URL and keep the others."""
    url = urlsplit(request.headers.get("HX-Current-URL", ""))
    kept = [(name, value) for name, value in parse_qsl(url.query) if name not in params]
    encoded = urlencode([*kept, *_given(params).items()], doseq=True)
    response["HX-Replace-Url"] = f"{url.path}?{encoded}".rstrip("?")
    return response


def _given(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value not in ("", None)}
