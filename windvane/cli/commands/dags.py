from windvane.cli.arguments import CONF, DAG_ID, OUTPUT, YES, expression, moment
from windvane.cli.commands import backfill
from windvane.cli.tree import Argument, Command, Group, checked
from windvane.config import core
from windvane.config.setting import path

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
        backfill.AS_IN_AIRFLOW_2,
        Command(
            "check",
            "Say whether a folder's DAGs load, and what will differ from Airflow. Exits with 1 on errors.",
            "windvane.cli.checking:check",
            [
                Argument(
                    "place",
                    nargs="?",
                    type=path,
                    metavar="FOLDER",
                    help="A folder or one file. The DAG folder, if left out.",
                ),
                Argument("--dialect", overrides=core.dialect),
                Argument("--plugins-folder", overrides=core.plugins_folder),
                Argument(
                    "-o", "--output", choices=("text", "json"), default="text", help="The output's format."
                ),
            ],
            needs_django=False,
        ),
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
            "windvane.rehearsal.command:rehearse",
            [
                DAG_ID,
                Argument("logical_date", nargs="?", type=checked(moment), help="Now, if left out."),
                CONF,
                Argument(
                    *("-f", "--dagfile-path", "-S", "--subdir"),
                    dest="place",
                    type=path,
                    metavar="PATH",
                    help="The file or folder to find the DAG in, if not the DAG folder.",
                ),
                Argument(
                    "--mark-success-pattern",
                    type=checked(expression),
                    metavar="REGEX",
                    help="Tasks whose whole id matches this succeed without running.",
                ),
            ],
            needs_django=False,
        ),
    ],
)
