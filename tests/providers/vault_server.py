import json
import urllib.request
from contextlib import suppress

from tests.support.servers import Server, program

TOKEN = "a-root-token-for-tests"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Vault(Server):
    """In development mode, so a restart empties it."""

    backend = "airflow.providers.hashicorp.secrets.vault.VaultBackend"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def arguments(self, **others):
        return json.dumps({"url": self.url, "token": TOKEN, **others})

    def command(self):
        options = [f"-dev-listen-address=127.0.0.1:{self.port}", f"-dev-root-token-id={TOKEN}"]
        return [program("vault"), "server", "-dev", "-dev-no-store-token", *options]

    def answers(self):
        with suppress(OSError):
            self.put("ready", value="yes")  # its store is mounted some time after it listens
            return True

    def put(self, path, **fields):
        body, headers = json.dumps({"data": fields}).encode(), {"X-Vault-Token": TOKEN}
        _DIRECT.open(urllib.request.Request(f"{self.url}/v1/secret/data/{path}", body, headers)).close()
