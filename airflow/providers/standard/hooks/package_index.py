from windvane.standard.hooks.package_index import PackageIndexHook

__all__ = ["PackageIndexHook"]
