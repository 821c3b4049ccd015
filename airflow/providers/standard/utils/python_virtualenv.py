from windvane.standard.isolation.environments import prepare_virtualenv
from windvane.standard.isolation.script import write_python_script

__all__ = ["prepare_virtualenv", "write_python_script"]
