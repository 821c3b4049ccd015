"""What can be typed: one module for each group of commands."""

from windvane.cli.commands import (
    assets,
    backfill,
    celery,
    dags,
    db,
    jobs,
    providers,
    servers,
    tasks,
    version,
    why,
)
from windvane.cli.tree import Command, Group

COMMANDS: list[Command | Group] = [
    *servers.COMMANDS,
    *(module.GROUP for module in (assets, backfill, celery, dags, db, jobs, providers, tasks)),
    version.COMMAND,
    why.COMMAND,
]
