"""What Variables, Connections and pools have in common."""

from typing import Any, TypeVar

from orchestrator.models import Connection, Pool, Variable
from windvane.errors import ConflictError, InvalidError, NotFoundError

Resource = TypeVar("Resource", Connection, Pool, Variable)


def find(model: type[Resource], **name: str) -> Resource:
    found = model.objects.filter(**name).first()
    if found is None:
        raise NotFoundError(f"There is no {model._meta.verbose_name} {next(iter(name.values()))!r}.")
    return found


def new(model: type[Resource], **name: str) -> Resource:
    if model.objects.filter(**name).exists():
        raise ConflictError(f"{model.__name__} {next(iter(name.values()))!r} exists. Change it with PATCH.")
    return model(**name)


def check_same_name(in_body: str | None, in_path: str) -> None:
    if in_body not in (None, in_path):
        raise InvalidError(f"The body names {in_body!r} but the path names {in_path!r}. Make them the same.")


def assign_texts(resource: Resource, fields: dict[str, Any], *names: str) -> None:
    """Of these columns, set those that were sent. Null empties one."""
    for name in fields.keys() & names:
        setattr(resource, name, fields[name] or "")
