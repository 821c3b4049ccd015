"""The admin's pages for alerts. They change things only through `monitoring.alerts.actions`."""

from monitoring.admin import alerts, channels, deliveries, rules, silences

__all__ = ["alerts", "channels", "deliveries", "rules", "silences"]
