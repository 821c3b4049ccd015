"""How providers keep their own old module names alive."""

import sys
import warnings
from collections.abc import Mapping
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

Homes = Mapping[str, str]  # each old name's new path; for `*`, the module that has all others


def add_deprecated_classes(module_imports: Mapping[str, Homes], package: str, **wording: Any) -> None:
    for name, homes in module_imports.items():
        full_name = package if name == package else f"{package}.{name}"
        module = sys.modules.setdefault(full_name, ModuleType(full_name))
        vars(module)["__getattr__"] = partial(_moved, full_name, homes)


def _moved(module: str, homes: Homes, name: str) -> Any:
    if name.startswith("__") or not homes.keys() & {name, "*"}:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home = homes.get(name) or f"{homes['*']}.{name}"
    warnings.warn(f"{module}.{name} has moved to {home}.", DeprecationWarning, stacklevel=2)
    return resolve_name(home)
