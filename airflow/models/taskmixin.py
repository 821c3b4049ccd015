from windvane.sdk.definitions.links import Linkable as DAGNode
from windvane.sdk.definitions.links import Linkable as DependencyMixin
from windvane.sdk.definitions.links import Linkable as TaskMixin

__all__ = ["DAGNode", "DependencyMixin", "TaskMixin"]
