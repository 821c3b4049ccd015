"""Storing and deleting users."""

from collections.abc import Collection

from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError

from orchestrator.database import atomically
from orchestrator.journal import Changes
from windvane.errors import ConflictError, InvalidError


@atomically
def save_user(user: User, *, roles: Collection[str] | None = None, actor: str) -> None:
    """Without `roles`, those that it has stay."""
    if User.objects.filter(username=user.username).exclude(pk=user.pk).exists():
        raise ConflictError(f"User {user.username!r} exists already. Edit it, or choose another name.")
    try:
        user.clean_fields()
    except ValidationError as error:
        field, messages = next(iter(error.message_dict.items()))
        raise InvalidError(f"User {user.username[:80]!r} has an invalid {field}. {messages[0]}") from None
    groups = {group.name: group for group in Group.objects.order_by("name")}
    if unknown := set(roles or ()) - groups.keys():
        raise InvalidError(
            f"There is no role {min(unknown)[:80]!r}. There are: {', '.join(groups) or 'none'}."
        )
    done = "created" if user.pk is None else "changed"
    user.save()
    if roles is not None:
        user.groups.set(groups[name] for name in roles)
    _announce(user, done, actor)


@atomically
def delete_user(user: User, *, actor: str) -> None:
    user.delete()
    _announce(user, "deleted", actor)


def _announce(user: User, done: str, actor: str) -> None:
    with Changes(actor) as changes:
        changes.record(done, f"User {user.username!r} was {done}.", kind="user")
