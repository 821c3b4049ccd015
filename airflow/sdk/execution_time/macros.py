from windvane.sdk.macros import *  # noqa: F403
