from windvane.sdk.sensor import BaseSensorOperator, PokeReturnValue
from windvane.standard.sensors.python import PythonSensor

__all__ = ["BaseSensorOperator", "PokeReturnValue", "PythonSensor"]
