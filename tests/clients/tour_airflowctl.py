"""airflowctl's commands, in one process because each start takes seconds. Argument: URL."""

import io
import sys
import traceback
from contextlib import redirect_stdout

from airflowctl.__main__ import main

PERIOD = "--dag-id daily --from-date 2024-03-01T00:00:00Z --to-date 2024-03-02T00:00:00Z"
XCOM = "job first extract"
FAULTS_OF_ITS_OWN = (
    "dags get-tags",  # it cannot print a list of texts
    # These take effect, and then it looks for an option that they lack.
    *("assets materialize", "backfill pause", "backfill unpause", "backfill cancel"),
    "assets delete-queued-event",  # two commands, whose paths are not in Airflow's schema
    "backfill create-dry-run",  # it reads the reply as a backfill
)
COMMANDS = f"""
auth login --api-url {sys.argv[1]} --skip-keyring
version --remote
dags list
dags get job
dags get-details report
dags get-tags
dags get-stats job
dags get-version job 1
dags list-version job
dags list-warning
dags list-import-errors
dags next-execution daily
dags trigger job --dag-run-id second
dags unpause hourly
dags pause hourly
dagrun get job first
dagrun list --dag-id job
xcom list {XCOM}
xcom add {XCOM} mine 1
xcom edit {XCOM} mine 2
xcom get {XCOM} mine
xcom delete {XCOM} mine
assets list
assets list-by-alias
assets get 1
assets create-event --asset-id 1
assets get-queued-events 1
assets get-dag-queued-event report 1
assets delete-queued-events 1
assets delete-queued-event report 1
assets materialize 1
backfill create-dry-run {PERIOD}
backfill create {PERIOD}
backfill list daily
backfill get 1
backfill pause 1
backfill unpause 1
backfill cancel 1
variables create --key region --value eu
variables update --key region --value us
variables import variables.json
variables get imported
variables list
variables delete region
connections create --connection-id web --conn-type generic
connections update --connection-id web --conn-type generic --login me
connections get web
connections list
connections delete web
pools create --name gpu --slots 2
pools update --pool gpu --slots 3
pools get gpu
pools list
pools export pools.json
pools import pools.json
pools delete gpu
jobs list
providers list
plugins list
plugins list-import-errors
config list
config get core parallelism
config lint
dags delete hourly
""".strip().splitlines()


def fails(command):
    sys.argv, output = ["airflowctl", *command.split()], io.StringIO()
    try:
        with redirect_stdout(output):
            main()
    except (Exception, SystemExit) as error:
        if getattr(error, "code", 1):
            print(f"{command}\n{output.getvalue()[-500:]}{traceback.format_exc(limit=-2)[-700:]}")
            return True
    return False


sys.exit(sum(fails(command) != command.startswith(FAULTS_OF_ITS_OWN) for command in COMMANDS))
