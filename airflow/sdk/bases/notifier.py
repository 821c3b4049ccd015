from windvane.sdk.notifier import BaseNotifier

__all__ = ["BaseNotifier"]
