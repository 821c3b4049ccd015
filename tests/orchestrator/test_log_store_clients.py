"""What each cloud's client makes of a Connection, seen by a stand-in that stores whatever is put."""

import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import pytest

from orchestrator.logs import store
from tests.support.remote_logs import remote_logging
from windvane.errors import UnavailableError

KEY = "run_id=a:b+c/é.log"
AZURE_KEY = "ZHVtbXk="


class Bucket(BaseHTTPRequestHandler):
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen = (unquote(self.path), self.headers.get("Authorization", ""), body)
        self.send_response(self.server.status)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.status = 200
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def put(server, monkeypatch):
    def put(scheme, connection):
        text = json.dumps(connection).replace("ADDRESS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AIRFLOW_CONN_LOGS", text)
        with remote_logging(f"{scheme}://logs", remote_log_conn_id="logs"):
            store.opened(f"{scheme}://logs/{KEY}").write(f"{scheme}://logs/{KEY}", io.BytesIO(b"a line\n"))
        return server.seen

    return put


def test_s3_signs_with_the_connections_key_for_its_region(put):
    extra = {"endpoint_url": "ADDRESS", "region_name": "eu-west-1"}
    path, authorization, body = put("s3", {"login": "our-id", "password": "dummy", "extra": extra})
    assert (path, body) == (f"/logs/{KEY}", b"a line\n")
    assert "Credential=our-id/" in authorization
    assert "/eu-west-1/s3/" in authorization


def test_gcs_reads_its_key_under_the_old_forms_name_too(put):
    key = dict.fromkeys(("private_key", "private_key_id", "client_email"), "dummy")
    key |= {"gcs_base_url": "ADDRESS", "disable_oauth": True}
    path, _, body = put("gs", {"extra": {"extra__google_cloud_platform__keyfile_dict": json.dumps(key)}})
    assert (path, body) == (f"/logs/{KEY}", b"a line\n")


@pytest.mark.parametrize(
    "connection",
    [
        {"host": "ADDRESS/shop", "login": "shop", "password": AZURE_KEY},
        {
            "extra": {
                "connection_string": f"AccountName=shop;AccountKey={AZURE_KEY};BlobEndpoint=ADDRESS/shop;"
            }
        },
    ],
)
def test_azure_signs_with_the_accounts_key(put, connection):
    path, authorization, _ = put("wasb", connection)
    assert (path, authorization.partition(":")[0]) == (f"/shop/logs/{KEY}", "SharedKey shop")


def test_a_refusal_does_not_repeat_the_signature(put, server):
    server.status = 403
    with pytest.raises(UnavailableError, match="403 Forbidden") as raised:
        put("wasb", {"login": "shop", "extra": {"sas_token": "ADDRESS/shop?sv=1&sig=hunter2"}})
    assert "sig=hunter2" in server.seen[0]
    assert "hunter2" not in str(raised.value)
