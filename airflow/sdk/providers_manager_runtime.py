from windvane.sdk.providers.manager import ProvidersManager as ProvidersManagerTaskRuntime

__all__ = ["ProvidersManagerTaskRuntime"]
