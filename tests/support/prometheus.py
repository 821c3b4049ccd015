"""A throwaway Prometheus, with the shipped configuration pointed at an installation on loopback."""

import json
import shutil
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path

import yaml

import monitoring
from tests.support.servers import Server, program

SHIPPED = Path(monitoring.__file__).parent / "prometheus"

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_configuration(folder, port, token_file):
    configuration = yaml.safe_load((SHIPPED / "prometheus.yml").read_text())
    configuration["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    ours, exporter = configuration["scrape_configs"]
    ours["static_configs"] = [{"targets": [f"127.0.0.1:{port}"]}]
    ours["authorization"]["credentials_file"] = str(token_file)
    exporter["static_configs"] = []
    shutil.copy(SHIPPED / "rules.yml", folder)
    (folder / "prometheus.yml").write_text(yaml.dump(configuration))


class Prometheus(Server):
    def __init__(self, site):
        super().__init__()
        write_configuration(self.folder, site.port, site.home / "keys/metrics-token")

    def command(self):
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        return [program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{self.port}"]

    def answers(self):
        with suppress(OSError):
            return self.query("1")

    def query(self, expression):
        """The result of an instant query."""
        url = f"http://127.0.0.1:{self.port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with _DIRECT.open(url) as reply:
            return json.load(reply)["data"]["result"]
