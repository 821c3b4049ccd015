"""Loopback servers for providers to talk to."""

import json
import os
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from tests.support.servers import Server


class Website(ThreadingHTTPServer):
    """Answers each path of `pages` with its value as JSON, and keeps what it was asked."""

    def __init__(self, pages):
        super().__init__(("127.0.0.1", 0), _Visit)
        self.pages, self.requests = pages, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def asked(self, path):
        return [request for request in self.requests if request.path == path]


class _Visit(BaseHTTPRequestHandler):
    def do_GET(self):
        path, body = self.path.partition("?")[0], self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append(SimpleNamespace(path=path, headers=self.headers, body=body.decode()))
        self.send_response(200 if path in self.server.pages else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(self.server.pages.get(path)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Sshd(Server):
    """Lets in whoever runs the tests, with `key_file`."""

    def __init__(self):
        super().__init__()
        self.key_file = self.folder / "user"
        for name in ("host", "user"):
            subprocess.run(
                ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name], check=True
            )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # without which it refuses to run as root

    def command(self):
        options = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.folder / "user.pub",
            "AuthenticationMethods": "publickey",
            "PidFile": "none",
            "StrictModes": "no",
            "Subsystem": "sftp internal-sftp",
        }
        return ["/usr/sbin/sshd", "-D", "-e", "-f", os.devnull, *(f"-o{k}={v}" for k, v in options.items())]

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
