"""What a user may see and do: Django's model permissions on the orchestrator's tables."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib.auth.decorators import permission_required

View = TypeVar("View", bound=Callable[..., Any])
Rights = frozenset[str]  # codenames, such as "view_dag"


def rights_of(user: Any) -> Rights:
    names = (permission.partition(".") for permission in user.get_all_permissions())
    return frozenset(codename for app, _, codename in names if app == "orchestrator")


def requires(*rights: str) -> Callable[[View], View]:
    return permission_required([f"orchestrator.{right}" for right in rights], raise_exception=True)
