from windvane.cli.arguments import OUTPUT
from windvane.cli.tree import Argument, Command, Refused

COMMANDS = [
    Command("version", "Print Windvane's version.", "windvane.cli.about:version", needs_django=False),
    Command(
        "info",
        "Describe this installation and machine, for a bug report.",
        "windvane.cli.about:info",
        [
            Argument("--anonymize", action="store_true", help="Leave out the names of users and hosts."),
            OUTPUT,
            Refused("--file-io", cure="It uploads nothing: send the output yourself."),
        ],
        needs_django=False,
    ),
    Command(
        "doctor",
        "Check the settings, database, keys, clock, folders, broker and workers. Exits with 1 on a fault.",
        "orchestrator.management.commands.doctor:doctor",
        [OUTPUT],
    ),
    Command(
        "plugins",
        "List the plugins. Exits with 1 if one does not load.",
        "orchestrator.management.commands.plugins:list_plugins",
        [OUTPUT],
    ),
    Command("cheat-sheet", "List every command.", "windvane.cli.reference:cheat_sheet", needs_django=False),
    Command(
        "completion",
        "Print the script with which a shell completes commands and flags.",
        "windvane.cli.reference:completion",
        [Argument("shell", choices=("bash", "zsh"), help="The shell.")],
        needs_django=False,
    ),
]
