from windvane.sdk.configuration import AirflowConfigParser, conf
from windvane.sdk.exceptions import AirflowConfigException

__all__ = ["AirflowConfigException", "AirflowConfigParser", "conf"]
