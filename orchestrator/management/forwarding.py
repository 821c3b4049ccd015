import argparse
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from windvane import cli


class ForwardedCommand(BaseCommand):
    """Lets `django-admin` and `call_command` reach the `windvane` command that its module is named for."""

    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("words", nargs=argparse.REMAINDER)

    def run_from_argv(self, argv: list[str]) -> None:
        raise SystemExit(self._forward(argv[2:]))

    def handle(self, *, words: list[str], **_: Any) -> None:
        if code := self._forward(words):
            raise CommandError(f"The command ended with exit code {code}.", returncode=code)

    def _forward(self, words: list[str]) -> int:
        return cli.main([self.__module__.rpartition(".")[2].replace("_", "-"), *words])
