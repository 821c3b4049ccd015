from windvane.cli.arguments import CONF, DAG_ID, OUTPUT, YES, moment
from windvane.cli.tree import Argument, Command, Group, checked

HANDLERS = "orchestrator.management.commands.dags"

AS_REGEX = Argument(
    "--treat-dag-id-as-regex",
    "--treat-dag-as-regex",
    dest="as_regex",
    action="store_true",
    help="Take every DAG whose id this regular expression is found in.",
)

GROUP = Group(
    "dags",
    "List, run and pause DAGs.",
    [
        Command("list", "List the DAGs.", f"{HANDLERS}:list_dags", [OUTPUT]),
        Command(
            "list-import-errors",
            "List the DAG files that fail to load. Exits with 1 if there are any.",
            f"{HANDLERS}:list_import_errors",
            [OUTPUT],
        ),
        Command("pause", "Pause a DAG.", f"{HANDLERS}:pause", [DAG_ID, AS_REGEX, YES, OUTPUT]),
        Command("unpause", "Let a paused DAG run.", f"{HANDLERS}:unpause", [DAG_ID, AS_REGEX, YES, OUTPUT]),
        Command(
            "trigger",
            "Create a run of a DAG.",
            f"{HANDLERS}:trigger",
            [
                DAG_ID,
                CONF,
                Argument("-r", "--run-id", help="The run's id."),
                Argument(
                    *("-l", "--logical-date", "-e", "--exec-date"),
                    type=checked(moment),
                    help="The run's logical date.",
                ),
                Argument(
                    "--no-replace-microseconds",
                    dest="keep_microseconds",
                    action="store_true",
                    help="Keep the logical date's fraction of a second.",
                ),
                OUTPUT,
            ],
        ),
        Command(
            "test",
            "Run a DAG once in this process. It needs no servers and records nothing.",
            f"{HANDLERS}:test",
            [
                DAG_ID,
                Argument("logical_date", nargs="?", type=checked(moment), help="Now, if left out."),
                CONF,
                Argument("-f", "--dagfile-path", dest="file", help="The file that defines the DAG."),
                Argument("-S", "--subdir", help="The file or folder in which to look for the DAG."),
            ],
        ),
    ],
)
