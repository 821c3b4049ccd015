#!/usr/bin/env python
"""The `windvane` commands, and beside them Django's own, such as `makemigrations` and `shell`."""

import sys

from windvane.cli import manage

if __name__ == "__main__":
    sys.exit(manage())
