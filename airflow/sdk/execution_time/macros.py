from windvane.sdk import macros as _macros
from windvane.sdk.macros import *  # noqa: F403

__getattr__ = _macros.__getattr__
