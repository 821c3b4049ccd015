"""A real mail server and a real webhook, on loopback."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.servers import free_port


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.messages = []
        self.recipients = []

    async def handle_DATA(self, server, session, envelope):
        self.recipients += envelope.rcpt_tos
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    @property
    def settings(self):
        values = {"HOST": "127.0.0.1", "PORT": self.port, "STARTTLS": False}
        return {f"AIRFLOW__SMTP__SMTP_{key}": str(value) for key, value in values.items()}

    @property
    def url(self):
        return f"mailto://127.0.0.1:{self.port}?from=windvane@example.com&to=ops@example.com"

    def texts(self):
        return [message.get_body().get_content() for message in self.messages]


@contextmanager
def mail_server(login=None, **options):
    """`login` is the (user, password) that it demands. The options are aiosmtpd's."""

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login.decode(), given.password.decode()) == login, handled=False)

    if login:
        options |= {"authenticator": check, "auth_required": True}
    mailbox = Mailbox()
    controller = Controller(
        mailbox, "127.0.0.1", mailbox.port, server_hostname="mail", ready_timeout=60, **options
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


class Webhook(ThreadingHTTPServer):
    """It answers with `status`, and only while `answering` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"json://{self.address}/hooks/s3cret-path"
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        self.asked, self.accepted = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def titles(self):
        return [notice["title"] for notice in self.accepted]


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        notice, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.asked.append(notice)
        self.server.answering.wait()
        if status == 200:
            self.server.accepted.append(notice)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass
