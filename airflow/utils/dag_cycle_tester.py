from windvane.sdk.definitions.ordering import check_cycle

__all__ = ["check_cycle"]
