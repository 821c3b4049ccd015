from windvane.sdk.mapping.results import LazyXComSequence

__all__ = ["LazyXComSequence"]
