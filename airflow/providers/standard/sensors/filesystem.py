from windvane.standard.sensors.filesystem import FileSensor

__all__ = ["FileSensor"]
