from windvane.sdk.secrets_backend import BaseSecretsBackend

__all__ = ["BaseSecretsBackend"]
