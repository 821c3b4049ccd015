"""Every declared setting, whichever module declares it."""

import importlib
import pkgutil
from typing import Any

from windvane import config
from windvane.config.setting import DECLARED, Setting


def all_settings() -> list[Setting[Any]]:
    for module in pkgutil.iter_modules(config.__path__, f"{config.__name__}."):
        importlib.import_module(module.name)
    return [DECLARED[name] for name in sorted(DECLARED)]
