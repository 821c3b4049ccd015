from windvane.cli.arguments import OUTPUT
from windvane.cli.tree import Argument, Command, Group
from windvane.config.setting import words

GROUP = Group(
    "assets",
    "Look at assets.",
    [
        Command(
            "list",
            "List the assets.",
            "orchestrator.management.commands.assets:list_assets",
            [
                Argument("--alias", action="store_true", help="List their aliases instead."),
                Argument("--columns", type=words, help="The columns to show, separated by commas."),
                OUTPUT,
            ],
        )
    ],
)
