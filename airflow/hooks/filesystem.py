from windvane.standard.hooks.filesystem import FSHook

__all__ = ["FSHook"]
