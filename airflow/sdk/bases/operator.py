from windvane.sdk.definitions.async_operator import BaseAsyncOperator
from windvane.sdk.definitions.chains import chain, chain_linear, cross_downstream
from windvane.sdk.definitions.operator import BaseOperator

__all__ = ["BaseAsyncOperator", "BaseOperator", "chain", "chain_linear", "cross_downstream"]
