from windvane.sdk.definitions.chains import chain, chain_linear, cross_downstream
from windvane.sdk.definitions.operator import BaseOperator
from windvane.sdk.plugins.plugin import BaseOperatorLink

__all__ = ["BaseOperator", "BaseOperatorLink", "chain", "chain_linear", "cross_downstream"]
