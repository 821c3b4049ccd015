from windvane.sdk.definitions.params import DagParam, Param, ParamsDict

__all__ = ["DagParam", "Param", "ParamsDict"]
