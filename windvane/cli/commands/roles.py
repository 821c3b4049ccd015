from windvane.cli.arguments import EXPORT_FILE, OUTPUT
from windvane.cli.tree import Argument, Command, Group

HANDLERS = "orchestrator.management.commands.roles"

NAMES = Argument("names", nargs="+", metavar="ROLE", help="The roles' names.")
RESOURCES = Argument(
    "-r", "--resource", dest="resources", nargs="+", required=True, help="Such as Variables, DAGs or DAG:ID."
)
ACTIONS = "Of can_read, can_create, can_edit and can_delete."

GROUP = Group(
    "roles",
    "Manage the roles, and what they permit.",
    [
        Command(
            "list",
            "List the roles.",
            f"{HANDLERS}:list_roles",
            [Argument("-p", "--permission", action="store_true", help="Show their permissions."), OUTPUT],
        ),
        Command("create", "Create the roles that do not exist.", f"{HANDLERS}:create", [NAMES]),
        Command("delete", "Delete roles.", f"{HANDLERS}:delete", [NAMES]),
        Command(
            "add-perms",
            "Give roles permissions.",
            f"{HANDLERS}:add_permissions",
            [
                NAMES,
                RESOURCES,
                Argument("-a", "--action", dest="actions", nargs="+", required=True, help=ACTIONS),
            ],
        ),
        Command(
            "del-perms",
            "Take permissions from roles.",
            f"{HANDLERS}:remove_permissions",
            [
                NAMES,
                RESOURCES,
                Argument("-a", "--action", dest="actions", nargs="+", help=f"{ACTIONS} By default, all."),
            ],
        ),
        Command(
            "import",
            "Create the roles of a file and give them its permissions: all, or none.",
            f"{HANDLERS}:import_file",
            [Argument("file", help="A JSON file, or - for standard input.")],
        ),
        Command(
            "export",
            "Write your own roles as JSON.",
            f"{HANDLERS}:export_file",
            [EXPORT_FILE, Argument("-p", "--pretty", action="store_true", help="Indent it.")],
        ),
    ],
)
