from windvane.sdk.timezone import *  # noqa: F403
