from windvane.cli.tree import Argument, Command
from windvane.config import servers

HANDLERS = "orchestrator.management.commands"

ADDRESS = [Argument("-H", "--host", overrides=servers.host), Argument("-p", "--port", overrides=servers.port)]

COMMANDS = [
    Command(
        "standalone",
        "Set up and run everything on this machine.",
        "orchestrator.standalone:run",
        ADDRESS,
        needs_django=False,
    ),
    Command(
        "api-server",
        "Serve the dashboard, the admin, the REST API and the workers.",
        f"{HANDLERS}.api_server:serve",
        ADDRESS,
    ),
    Command("scheduler", "Create runs and start their tasks.", f"{HANDLERS}.scheduler:serve"),
    Command("dag-processor", "Parse the DAG files as they change.", f"{HANDLERS}.dag_processor:serve"),
    Command("triggerer", "Stand by for deferred tasks.", f"{HANDLERS}.triggerer:serve"),
]
