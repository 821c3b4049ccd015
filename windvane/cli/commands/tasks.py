from windvane.cli.arguments import DAG_ID, END_DATE, START_DATE, YES, expression
from windvane.cli.tree import Argument, Command, Group, checked

GROUP = Group(
    "tasks",
    "Act on task instances.",
    [
        Command(
            "clear",
            "Make task instances run again, on the latest version of their DAG.",
            "orchestrator.management.commands.tasks:clear",
            [
                DAG_ID,
                Argument(
                    "-R", "--dag-regex", action="store_true", help="Read DAG_ID as a regular expression."
                ),
                Argument(
                    *("-t", "--task-regex"),
                    type=checked(expression),
                    help="Only the tasks whose id this regular expression is found in.",
                ),
                Argument("-u", "--upstream", action="store_true", help="Also the tasks above those."),
                Argument("-d", "--downstream", action="store_true", help="Also the tasks below those."),
                Argument("-f", "--only-failed", action="store_true", help="Only failed and upstream_failed."),
                Argument("-r", "--only-running", action="store_true", help="Only those that are running."),
                START_DATE,
                END_DATE,
                YES,
            ],
        )
    ],
)
