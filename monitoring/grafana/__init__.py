"""Grafana's dashboards. `make docs` writes dashboards/ from boards/."""
