from windvane.cli.tree import Argument, Command, Group, checked
from windvane.config.setting import positive, words

GROUP = Group(
    "celery",
    "Run tasks for the CeleryExecutor.",
    [
        Command(
            "worker",
            "Run tasks from the broker. It needs no database.",
            "windvane.worker.celery_worker:serve",
            [
                Argument("-q", "--queues", type=words, help="The queues to serve, separated by commas."),
                Argument("-c", "--concurrency", type=checked(positive), help="How many tasks run at once."),
                Argument("-H", "--celery-hostname", dest="hostname", help="A name unique among the workers."),
            ],
            needs_django=False,
        )
    ],
)
