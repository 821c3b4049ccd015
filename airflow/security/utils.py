from windvane.sdk.providers.kerberos import get_components, replace_hostname_pattern

__all__ = ["get_components", "replace_hostname_pattern"]
