"""Django's settings, the URLs and the ASGI application: the one place that wires the apps together."""
