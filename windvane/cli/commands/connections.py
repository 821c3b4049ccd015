from windvane.cli.arguments import COLOR, EXPORT_FILE, HIDE_SENSITIVE, IMPORT_FILE, OUTPUT, SHOW_VALUES
from windvane.cli.tree import Argument, Command, Group

HANDLERS = "orchestrator.management.commands.connections"

CONN_ID = Argument("conn_id", help="The connection's id.")
FIELDS = {
    "type": "Its type, such as postgres.",
    "host": "The host.",
    "port": "The port.",
    "login": "The user's name.",
    "password": "The password.",
    "schema": "The schema, or the database's name.",
    "extra": "Further settings, as a JSON object.",
    "description": "What it is for.",
}

GROUP = Group(
    "connections",
    "Store how to reach outside systems.",
    [
        Command(
            "list",
            "List the stored connections.",
            f"{HANDLERS}:list_connections",
            [Argument("--conn-id", help="Only this one."), SHOW_VALUES, HIDE_SENSITIVE, OUTPUT],
        ),
        Command(
            "get",
            "Show a connection with its secrets, from the secrets backend, the environment or the database.",
            f"{HANDLERS}:get",
            [CONN_ID, OUTPUT, COLOR],
        ),
        Command(
            "add",
            "Store a new connection, given as a URI, as JSON or field by field.",
            f"{HANDLERS}:add",
            [
                CONN_ID,
                Argument("--conn-uri", dest="uri", help="As type://login:password@host:port/schema."),
                Argument("--conn-json", dest="as_json", metavar="JSON", help="Its fields, as a JSON object."),
                *(Argument(f"--conn-{name}", dest=name, help=help) for name, help in FIELDS.items()),
            ],
        ),
        Command("delete", "Delete a connection.", f"{HANDLERS}:delete", [CONN_ID, COLOR]),
        Command(
            "test",
            "Try a connection from this machine. Exits with 1 if it does not work.",
            f"{HANDLERS}:test",
            [CONN_ID],
        ),
        Command(
            "import",
            "Store all the connections of a file, or none.",
            f"{HANDLERS}:import_file",
            [
                IMPORT_FILE,
                Argument("--overwrite", action="store_true", help="Replace those that exist, not skip them."),
            ],
        ),
        Command(
            "export",
            "Write the stored connections, with their secrets, to a file.",
            f"{HANDLERS}:export_file",
            [
                EXPORT_FILE,
                Argument(
                    *("--file-format", "--format"),
                    choices=("json", "yaml", "env"),
                    help="The format, if the file's name does not tell it.",
                ),
                Argument(
                    "--serialization-format",
                    choices=("uri", "json"),
                    help="How an env file spells each one. As a URI, if left out, which has no description.",
                ),
            ],
        ),
    ],
)
