"""A DAG's grid or graph, with the side panel. Either may be megabytes of HTML."""

import gzip
from collections.abc import Mapping
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.cache import patch_vary_headers

from dashboard.live import Fragment
from dashboard.pages import panel
from dashboard.pages.dag_frame import render_tab
from dashboard.pages.serving import is_for, swap
from orchestrator.access.rights import rights_of
from orchestrator.models import Dag

VIEW = b"<!--view-->"


def serve(
    request: HttpRequest, dag: Dag, tab: str, view: Fragment, params: Mapping[str, Any]
) -> HttpResponse:
    if is_for(request, "view"):
        return _compressed(request, swap(request, view, params))
    # Put in last, since each level of a template would copy it.
    response = render_tab(request, dag, tab, panel.selected(request, dag.dag_id))
    response.content = response.content.replace(VIEW, view.embed(rights_of(request.user)).encode(), 1)
    return _compressed(request, response)


def _compressed(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Django's level takes three times as long, for a page that is a seventh smaller."""
    patch_vary_headers(response, ["Accept-Encoding"])
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        response.content = gzip.compress(response.content, compresslevel=1)
        response.headers["Content-Encoding"] = "gzip"
    return response
