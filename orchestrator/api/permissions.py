"""Who may call what."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

if TYPE_CHECKING:  # the views module imports this one, through the settings
    from rest_framework.views import APIView

Handler = TypeVar("Handler", bound=Callable[..., object])


def needs(permission: str) -> Callable[[Handler], Handler]:
    """Declare the model permission that a view's method takes, such as "change_dag" or "auth.add_user"."""

    def declare(handler: Handler) -> Handler:
        vars(handler)["permission"] = _qualified(permission)
        return handler

    return declare


class DeclaredPermission(BasePermission):
    """A method that declares no permission is refused to everyone."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if not request.user.is_authenticated:
            return False
        method = str(request.method)
        if method not in view.allowed_methods:
            return True  # on to the 405
        permission = getattr(getattr(view, method.lower()), "permission", None)
        if permission is None:
            return False
        require(request, permission)
        return True


def require(request: Request, permission: str) -> None:
    """A view calls this for a further permission that only some of its requests take."""
    if not request.user.has_perm(permission := _qualified(permission)):
        raise PermissionDenied(
            f"User {request.user.get_username()!r} lacks the permission {permission}. "
            "An administrator can grant it in the admin, under Users."
        )


def _qualified(permission: str) -> str:
    return permission if "." in permission else f"orchestrator.{permission}"
