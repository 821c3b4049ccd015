"""Commands as plain declarations, so that parsing a command line imports none of their code."""

import argparse
import difflib
import os
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from windvane.cli import environment
from windvane.config import sources
from windvane.config.setting import Setting


class Argument:
    """Takes what `add_argument` takes. With `overrides`, it sets a setting and the handler never sees it."""

    def __init__(self, *flags: str, overrides: Setting[Any] | None = None, **options: Any) -> None:
        self.flags = flags
        self.overrides = overrides
        self.options = options

    def add_to(self, parser: argparse.ArgumentParser) -> None:
        if setting := self.overrides:
            variable = sources.variable_name(setting.names[0], "WINDVANE")
            options = {"help": f"Overrides {setting}.", "metavar": setting.key.upper(), **self.options}
            parser.add_argument(*self.flags, dest=variable, type=_kept_as_text(setting.parse), **options)
        else:
            parser.add_argument(*self.flags, **self.options)


@dataclass(frozen=True)
class Command:
    name: str
    help: str
    handler: str  # module:function, called with the arguments as keywords
    arguments: Sequence[Argument] = ()
    needs_django: bool = True

    def run(self, options: dict[str, Any]) -> None:
        for variable in [name for name in options if name.startswith("WINDVANE__")]:
            if (text := options.pop(variable)) is not None:
                os.environ[variable] = text
        if self.needs_django:
            environment.set_up_django()
        pkgutil.resolve_name(self.handler)(**options)


@dataclass(frozen=True)
class Group:
    name: str
    help: str
    commands: Sequence[Command]


class Parser(argparse.ArgumentParser):
    def _check_value(self, action: argparse.Action, value: Any) -> None:
        choices = [str(choice) for choice in action.choices or ()]
        if value not in choices and (close := difflib.get_close_matches(str(value), choices, n=1)):
            raise argparse.ArgumentError(action, f"there is no {value!r}. Did you mean {close[0]!r}?")
        super()._check_value(action, value)


def parser_for(commands: Sequence[Command | Group]) -> Parser:
    parser = Parser(prog="windvane", description="Runs Apache Airflow DAG files, and says what they do.")
    _add_commands(parser, commands)
    return parser


def checked(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """An argument's type whose ValueError is shown. Left alone, argparse would name the function."""

    def parse_or_explain(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"cannot be {text!r}: {error}") from None

    return parse_or_explain


def _kept_as_text(parse: Callable[[str], Any]) -> Callable[[str], str]:
    def check(text: str) -> str:
        parse(text)
        return text

    return checked(check)


def _add_commands(parent: Parser, commands: Sequence[Command | Group]) -> None:
    choices = parent.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in commands:
        parser = choices.add_parser(command.name, help=command.help, description=command.help)
        if isinstance(command, Group):
            _add_commands(parser, command.commands)
            continue
        parser.set_defaults(command=command)
        for argument in command.arguments:
            argument.add_to(parser)
