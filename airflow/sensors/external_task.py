from windvane.standard.sensors.external_task import ExternalDagLink, ExternalTaskMarker, ExternalTaskSensor
from windvane.standard.sensors.external_task import ExternalDagLink as ExternalTaskSensorLink

__all__ = ["ExternalDagLink", "ExternalTaskMarker", "ExternalTaskSensor", "ExternalTaskSensorLink"]
