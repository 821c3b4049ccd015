from windvane.sdk.exceptions import *  # noqa: F403
