from typing import Any

from msgspec.structs import asdict

from orchestrator import installation
from orchestrator.actions import calls
from orchestrator.management.forwarding import ForwardedCommand
from windvane.calls import Call
from windvane.cli.output import show
from windvane.errors import InvalidError
from windvane.worker.plugins import describe_plugins


class Command(ForwardedCommand):
    pass


def list_plugins(output: str) -> None:
    inventory = describe_plugins(_answer)
    show(map(asdict, inventory.plugins), output)
    if inventory.errors:
        raise InvalidError(
            "\n".join(f"{each.source} does not load: {each.error}" for each in inventory.errors)
        )


def _answer(call: Call[Any]) -> object:
    installation.check_database()  # only for a plugin that reads a Variable as it loads
    return calls.answer(call)
