from windvane.sdk.secrets_backend import EnvironmentVariablesBackend

__all__ = ["EnvironmentVariablesBackend"]
