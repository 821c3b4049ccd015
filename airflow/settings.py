import json

from windvane.sdk.configuration import conf
from windvane.sdk.plugins.policies import pod_mutation_hook
from windvane.sdk.session import Session, engine
from windvane.sdk.settings import constant

__all__ = ["Session", "conf", "engine", "json", "pod_mutation_hook"]

__getattr__ = constant
