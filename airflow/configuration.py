from windvane.sdk.configuration import AirflowConfigParser, conf
from windvane.sdk.exceptions import AirflowConfigException
from windvane.sdk.settings import constant, get_airflow_home

__all__ = ["AirflowConfigException", "AirflowConfigParser", "conf", "get_airflow_home"]

__getattr__ = constant

# Before `conf`, these were functions of the module.
get, getboolean, getfloat, getint = conf.get, conf.getboolean, conf.getfloat, conf.getint
