from windvane.standard.sensors.bash import BashSensor

__all__ = ["BashSensor"]
