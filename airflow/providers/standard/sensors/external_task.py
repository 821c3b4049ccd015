from windvane.standard.sensors.external_task import ExternalDagLink, ExternalTaskMarker, ExternalTaskSensor

__all__ = ["ExternalDagLink", "ExternalTaskMarker", "ExternalTaskSensor"]
