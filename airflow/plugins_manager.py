from windvane.sdk.plugins.plugin import AirflowPlugin, AirflowPluginException

__all__ = ["AirflowPlugin", "AirflowPluginException"]
