from windvane.sdk.definitions.chains import chain, chain_linear, cross_downstream
from windvane.sdk.definitions.operator import BaseOperator

__all__ = ["BaseOperator", "chain", "chain_linear", "cross_downstream"]
