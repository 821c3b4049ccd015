from windvane.sdk.decorators.operators import DecoratedSensorOperator
from windvane.sdk.decorators.registry import sensor_task

__all__ = ["DecoratedSensorOperator", "sensor_task"]
