from windvane.cli.tree import Argument, Command, Group, checked
from windvane.config import operations
from windvane.config.setting import positive, words

NAME = Argument("-H", "--celery-hostname", dest="hostname", help="A name unique among the workers.")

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
                NAME,
            ],
            needs_django=False,
        ),
        Command(
            "check",
            "Exit with 0 if the worker beside this command is registered and takes tasks, and with 1 if not.",
            "windvane.worker.health:check",
            [NAME],
            needs_django=False,
        ),
        Command(
            "flower",
            "Serve Flower, which shows the workers and the broker.",
            "windvane.worker.flower:serve",
            [
                Argument("-H", "--hostname", overrides=operations.flower_host),
                Argument("-p", "--port", overrides=operations.flower_port),
                Argument("-u", "--url-prefix", overrides=operations.flower_url_prefix),
                Argument("-A", "--basic-auth", overrides=operations.flower_basic_auth),
            ],
            needs_django=False,
        ),
    ],
)
