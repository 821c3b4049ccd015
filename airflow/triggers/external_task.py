from windvane.sdk import old_paths
from windvane.standard.triggers.external_task import DagStateTrigger, WorkflowTrigger

__all__ = ["DagStateTrigger", "WorkflowTrigger"]

__getattr__ = old_paths.attributes_of(__name__)
