from windvane.sdk.missing import SkippedStatePropagationOptions, SubDagOperator

__all__ = ["SkippedStatePropagationOptions", "SubDagOperator"]
