"""The audit log, and what is installed."""

from orchestrator.api.v1.dialect import OffsetRenderer, Older, OlderListing
from orchestrator.api.v1.fields import Reshaped
from orchestrator.api.v2 import event_logs, installation, monitor
from orchestrator.api.v2.fields import Always, TimeOrNull


class EventLogSerializer(Reshaped, event_logs.EventLogSerializer):
    omitted = ("logical_date", "dag_display_name", "task_display_name")

    execution_date = TimeOrNull(source="logical_date")


class EventLogList(OlderListing, event_logs.EventLogList):
    serializer_class = EventLogSerializer
    orderings = {**event_logs.EventLogList.orderings, "execution_date": "logical_date"}


class EventLogView(Older, event_logs.EventLogView):
    serializer_class = EventLogSerializer


class ProviderSerializer(Reshaped, installation.ProviderSerializer):
    omitted = ("documentation_url",)


class ProviderList(OlderListing, installation.ProviderList):
    serializer_class = ProviderSerializer


class PluginSerializer(Reshaped, installation.PluginSerializer):
    omitted = ("fastapi_apps", "fastapi_root_middlewares", "external_views", "react_apps")

    hooks = Always([])
    executors = Always([])
    ti_deps = Always([])


class PluginList(OlderListing, installation.PluginList):
    serializer_class = PluginSerializer


class ConfigView(Older, installation.ConfigView):
    renderer_classes = [installation.ConfigRenderer, OffsetRenderer]


class VersionView(Older, monitor.VersionView):
    airflow_version = "2.11.2"
