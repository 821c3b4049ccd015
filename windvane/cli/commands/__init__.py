"""What can be typed: one module for each group of commands."""

from windvane.cli.commands import celery, dags, db, servers, version
from windvane.cli.tree import Command, Group

COMMANDS: list[Command | Group] = [*servers.COMMANDS, celery.GROUP, dags.GROUP, db.GROUP, version.COMMAND]
