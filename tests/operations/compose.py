"""docker-compose.yaml without Docker: each service's own command and environment, as a plain process.

A container's root is a folder, a mount is a link, every host is loopback and every port a free one.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import psycopg
import yaml

from tests.support.installation import Installation
from tests.support.servers import free_port

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())["services"]
OURS = [name for name, service in SERVICES.items() if service["image"] == SERVICES["secrets"]["image"]]
LASTING = [name for name in OURS if SERVICES[name]["restart"] != "no"]

_LAST_ENV = re.findall(r"^ENV (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[-1]
IMAGE_ENVIRONMENT = dict(pair.split("=") for pair in _LAST_ENV.split())


def interpolated(text):
    """As Compose does it when no variable is set."""
    return re.sub(r"\$\$|\$\{\w+:-(.*?)}", lambda found: "$" if found[0] == "$$" else found[1], text)


def mounts(name):
    return [interpolated(volume).split(":")[:2] for volume in SERVICES[name].get("volumes", ())]


class ComposeStack(Installation):
    def __init__(self, *, dags, added_settings, statsd_port):
        super().__init__("celery", dags=dags)
        self._added = added_settings
        self.ports = {"8080": self.port, "5555": free_port(), "9125": statsd_port}

    def start_all(self):
        self.ports |= {"5432": self.postgres.port, "6379": self.redis.port}
        for name in SERVICES:
            self._mount_volumes(name)
        self.run("secrets")
        self._demand_passwords()
        self.run("migrate")
        for name in LASTING:
            self.start(name)
        self.wait_for_api(self.secret("servers", "admin-password"))

    def start(self, name):
        with (self.home / f"{name}.out").open("ab") as output:
            options = self._process(name, SERVICES[name]["command"])
            process = subprocess.Popen(**options, stdout=output, stderr=output, start_new_session=True)
        self.processes[name] = process
        self._known.add(psutil.Process(process.pid))

    def run(self, name):
        subprocess.run(**self._process(name, SERVICES[name]["command"]), check=True)

    def is_healthy(self, name):
        kind, *command = SERVICES[name]["healthcheck"]["test"]
        assert kind == "CMD"
        return subprocess.run(**self._process(name, command)).returncode == 0

    def secret(self, holder, name):
        return (self.volume(f"secrets-{holder}") / name).read_text().strip()

    def volume(self, name):
        return self.home / "volumes" / name

    def inside(self, name, path):
        return self.home / "containers" / name / path.lstrip("/")

    def _mount_volumes(self, name):
        for source, target in mounts(name):
            if source.startswith("./"):
                folder = self.dag_folder if source == "./dags" else ROOT / source
            else:
                (folder := self.volume(source)).mkdir(parents=True, exist_ok=True)
            self.inside(name, target).parent.mkdir(parents=True, exist_ok=True)
            self.inside(name, target).symlink_to(folder)

    def _demand_passwords(self):
        """What the two images do with the passwords that they are given."""
        self.redis.client().config_set("requirepass", self.secret("redis", "redis-password"))
        given = SERVICES["postgres"]["environment"]
        user, database = given["POSTGRES_USER"], given["POSTGRES_DB"]
        password = self.inside("postgres", given["POSTGRES_PASSWORD_FILE"]).read_text().strip()
        rules = self.postgres.folder / "data/pg_hba.conf"
        rules.write_text(f"host all {user} all scram-sha-256\n{rules.read_text()}")
        with psycopg.connect(self.postgres.url(), autocommit=True) as connection:
            connection.execute(f"CREATE ROLE {user} LOGIN PASSWORD '{password}'")
            connection.execute(f"CREATE DATABASE {database} OWNER {user}")
            connection.execute("SELECT pg_reload_conf()")
        self.database_url = self.postgres.url(database)

    def _process(self, name, command):
        variables = IMAGE_ENVIRONMENT | SERVICES[name].get("environment", {})
        environment = {key: self._translated(name, value) for key, value in variables.items()}
        environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return {
            "args": [self._translated(name, word) for word in command],
            "env": environment | self._added,
            "cwd": self.inside(name, "/"),
            "stdin": subprocess.DEVNULL,
        }

    def _translated(self, name, text):
        hosts = "|".join(SERVICES)
        text = re.sub(
            rf"\b({'|'.join(self.ports)})\b", lambda port: str(self.ports[port[0]]), interpolated(text)
        )
        text = re.sub(rf"\b({hosts}|localhost)(?=:\d)|^statsd-exporter$|^0\.0\.0\.0$", "127.0.0.1", text)
        text = re.sub(
            r"/opt/windvane|/run/secrets|^/secrets", lambda path: str(self.inside(name, path[0])), text
        )
        return text.replace("/usr/local/lib/windvane", str(ROOT / "docker"))
