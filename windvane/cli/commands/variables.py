from windvane.cli.arguments import EXPORT_FILE, HIDE_SENSITIVE, IMPORT_FILE, OUTPUT, SHOW_VALUES
from windvane.cli.tree import Argument, Command, Group

HANDLERS = "orchestrator.management.commands.variables"

KEY = Argument("key", help="The variable's key.")

GROUP = Group(
    "variables",
    "Store values for DAGs to read.",
    [
        Command(
            "list",
            "List the stored variables.",
            f"{HANDLERS}:list_variables",
            [SHOW_VALUES, HIDE_SENSITIVE, OUTPUT],
        ),
        Command(
            "get",
            "Print a variable's value, from the secrets backend, the environment or the database.",
            f"{HANDLERS}:get",
            [
                KEY,
                Argument("-d", "--default", help="What to print if there is no such variable."),
                Argument("-j", "--json", dest="as_json", action="store_true", help="Decode it as JSON."),
            ],
        ),
        Command(
            "set",
            "Create or change a variable.",
            f"{HANDLERS}:set_variable",
            [
                KEY,
                Argument("value", help="Its value."),
                Argument("--description", help="What it is for."),
                Argument(
                    "-j", "--json", dest="as_json", action="store_true", help="Store it as a JSON string."
                ),
            ],
        ),
        Command("delete", "Delete a variable.", f"{HANDLERS}:delete", [KEY]),
        Command(
            "import",
            "Store all the variables of a file, or none.",
            f"{HANDLERS}:import_file",
            [
                IMPORT_FILE,
                Argument(
                    *("-a", "--action-on-existing-key"),
                    dest="on_conflict",
                    choices=("overwrite", "fail", "skip"),
                    default="overwrite",
                    help="What to do with a key that exists. Overwrite, if left out.",
                ),
            ],
        ),
        Command(
            "export",
            "Write the stored variables, with their secrets, to a JSON or YAML file.",
            f"{HANDLERS}:export_file",
            [EXPORT_FILE],
        ),
    ],
)
