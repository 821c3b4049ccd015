import windvane
from windvane.cli.tree import Command

COMMAND = Command("version", "Print Windvane's version.", f"{__name__}:print_version", needs_django=False)


def print_version() -> None:
    print(windvane.__version__)
