"""All of Windvane that works without Django: the SDK, the rules, the worker and the settings."""

__version__ = "0.1.0"
