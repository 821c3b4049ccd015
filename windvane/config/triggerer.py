"""Settings of the triggerer."""

from windvane.config.setting import Setting, positive, seconds

capacity = Setting(
    "triggerer",
    "capacity",
    positive,
    "20000",
    "How many triggers one triggerer awaits at once.",
    formerly=(("triggerer", "default_capacity"),),
)
blocking_warning = Setting(
    "triggerer",
    "blocked_main_thread_warning_threshold",
    seconds,
    "1",
    "Seconds that a trigger may block the event loop before it is named for it.",
)
blocking_limit = Setting(
    "triggerer",
    "runner_health_check_threshold",
    seconds,
    "30",
    "Seconds that a trigger may block the event loop before it is moved to a process of its own; "
    "0 for no limit.",
)
