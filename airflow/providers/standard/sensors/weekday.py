from windvane.standard.sensors.temporal import DayOfWeekSensor

__all__ = ["DayOfWeekSensor"]
