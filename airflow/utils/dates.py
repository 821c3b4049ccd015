from windvane.sdk.dates import *  # noqa: F403
