from windvane.sdk.secrets_backend import MetastoreBackend

__all__ = ["MetastoreBackend"]
