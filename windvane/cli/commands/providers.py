from windvane.cli.tree import Argument, Command, Group

GROUP = Group(
    "providers",
    "Add Airflow's providers.",
    [
        Command(
            "install",
            "Install official providers into this environment, without Airflow itself.",
            "windvane.cli.providers:install",
            [
                Argument(
                    "names",
                    nargs="*",
                    metavar="NAME",
                    help="Such as postgres, cncf-kubernetes, 'amazon[s3fs]' or http==5.3.0. "
                    "With none, only prepare the environment for pip or uv to install providers.",
                )
            ],
            needs_django=False,
        )
    ],
)
