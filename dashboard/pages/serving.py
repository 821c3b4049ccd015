"""What the views share."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from dashboard import links
from dashboard.live import Fragment
from dashboard.rights import requires
from windvane import limits
from windvane.errors import NotFoundError

View = Callable[..., HttpResponse]

SEE_RUNS: tuple[str, ...] = ("view_dag", "view_dagrun", "view_taskinstance")
LONGEST_QUERY_VALUE = 1000


def page(*rights: str) -> Callable[[View], View]:
    """A view for users with these rights, in which a NotFoundError is a 404."""

    def decorate(view: View) -> View:
        @never_cache  # one URL serves a page and its parts, and Back must not show a part
        @requires(*rights)
        @wraps(view)
        def serving(request: HttpRequest, **kwargs: Any) -> HttpResponse:
            _refuse_what_no_row_holds(request)
            try:
                return view(request, **kwargs)
            except NotFoundError as error:
                raise Http404(str(error)) from None

        return serving

    return decorate


def is_for(request: HttpRequest, element_id: str) -> bool:
    """Whether htmx asks for only this part of the page."""
    return request.headers.get("HX-Target") == element_id


def swap(request: HttpRequest, fragment: Fragment, params: Mapping[str, Any]) -> HttpResponse:
    """The fragment alone, with its parameters for the address bar."""
    response = render(request, "dashboard/parts/live.html", {"fragment": fragment})
    return links.replace_in_address_bar(request, response, params)


def number(request: HttpRequest, name: str, default: int, least: int = 0, most: int = limits.INTEGER) -> int:
    try:
        return min(max(int(request.GET[name]), least), most)
    except (KeyError, ValueError):
        return default


def _refuse_what_no_row_holds(request: HttpRequest) -> None:
    for text in (request.path, *(value for _, values in request.GET.lists() for value in values)):
        if "\0" in text or len(text) > LONGEST_QUERY_VALUE:
            raise BadRequest("The address holds a NUL character or an overlong value.")
