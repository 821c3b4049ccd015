"""What counts as a file having arrived."""

import glob
import os


def has_arrived(pattern: str, *, recursive: bool) -> bool:
    """A file matches the pattern, or a folder does that has a file somewhere in it."""
    return any(
        os.path.isfile(match) or any(files for _, _, files in os.walk(match))  # noqa: PTH113
        for match in glob.iglob(pattern, recursive=recursive)  # noqa: PTH207
    )
