from windvane.cli.tree import Command, Group

HANDLERS = "orchestrator.management.commands.db"

GROUP = Group(
    "db",
    "Look after the database.",
    [
        Command("migrate", "Create or upgrade the tables.", f"{HANDLERS}:migrate"),
        Command(
            "accept-keys",
            "Make this process's keys the ones that every server must hold.",
            f"{HANDLERS}:accept_keys",
        ),
    ],
)
