from windvane.cli.arguments import EXPORT_FILE, OUTPUT
from windvane.cli.tree import Argument, Command, Group

HANDLERS = "orchestrator.management.commands.pools"

NAME = Argument("name", help="The pool's name.")

GROUP = Group(
    "pools",
    "Limit how many tasks use something at once.",
    [
        Command("list", "List the pools.", f"{HANDLERS}:list_pools", [OUTPUT]),
        Command("get", "Show a pool.", f"{HANDLERS}:get", [NAME, OUTPUT]),
        Command(
            "set",
            "Create or change a pool.",
            f"{HANDLERS}:set_pool",
            [
                NAME,
                Argument("slots", type=int, help="Its size; -1 for no limit."),
                Argument("description", nargs="?", help="What it is for."),
                Argument("--include-deferred", action="store_true", help="Deferred tasks keep their slots."),
                OUTPUT,
            ],
        ),
        Command("delete", "Delete a pool.", f"{HANDLERS}:delete", [NAME, OUTPUT]),
        Command(
            "import",
            "Create or change all the pools of a file, or none.",
            f"{HANDLERS}:import_file",
            [Argument("file", help="A .json or .yaml file, or - for JSON on standard input.")],
        ),
        Command(
            "export", "Write the pools to a JSON or YAML file.", f"{HANDLERS}:export_file", [EXPORT_FILE]
        ),
    ],
)
