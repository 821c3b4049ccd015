import time


def wait_for(condition, what="the condition", *, seconds=60, every=0.02):
    """Return the first true value of `condition()`. The deadline only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Gave up after {seconds} s waiting for {what}.")
        time.sleep(every)
    return found
