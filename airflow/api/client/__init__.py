from windvane.sdk.metadata import Client as get_current_api_client

__all__ = ["get_current_api_client"]
