from windvane.sdk.hook_registry import HookInfo
from windvane.sdk.providers.manager import ProvidersManager

__all__ = ["HookInfo", "ProvidersManager"]
