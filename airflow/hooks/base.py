from windvane.sdk.hook import BaseHook

__all__ = ["BaseHook"]
