from windvane.cli.arguments import COLUMNS, OUTPUT, WATCH
from windvane.cli.tree import Argument, Command, Group

HANDLERS = "orchestrator.management.commands.assets"

NAME_OR_URI = [Argument("--name", help="The asset's name."), Argument("--uri", help="The asset's URI.")]

GROUP = Group(
    "assets",
    "Look at assets, and have them updated.",
    [
        Command(
            "list",
            "List the assets.",
            f"{HANDLERS}:list_assets",
            [Argument("--alias", action="store_true", help="List their aliases instead."), COLUMNS, OUTPUT],
        ),
        Command(
            "details",
            "Show an asset, and the DAGs that update it and wait for it.",
            f"{HANDLERS}:details",
            [*NAME_OR_URI, Argument("--alias", action="store_true", help="It is an alias's name."), OUTPUT],
        ),
        Command(
            "materialize",
            "Trigger the DAG that updates an asset.",
            f"{HANDLERS}:materialize",
            [*NAME_OR_URI, WATCH, OUTPUT],
        ),
    ],
)
