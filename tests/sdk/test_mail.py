import socketserver
import threading
from email import message_from_bytes, policy

import pytest

from airflow.operators.email import EmailOperator


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.lower().startswith(b"rcpt"):
                self.server.recipients.append(line.decode().strip()[9:-1])
            if line.lower().startswith(b"data"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.message = message_from_bytes(text, policy=policy.default)
            self.wfile.write(b"221 bye\r\n" if line.lower().startswith(b"quit") else b"250 ok\r\n")


@pytest.fixture
def server(monkeypatch):
    with socketserver.TCPServer(("127.0.0.1", 0), Mailbox) as server:
        server.recipients = []
        for key, value in {"HOST": "127.0.0.1", "PORT": server.server_address[1], "STARTTLS": False}.items():
            monkeypatch.setenv(f"AIRFLOW__SMTP__SMTP_{key}", str(value))
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield server


def test_an_email_reaches_everyone_and_its_subject_stays_a_subject(server, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b")
    EmailOperator(
        task_id="report",
        to="ops@example.com; data@example.com,",
        bcc=["audit@example.com"],
        subject="Résumé\nBcc: other@example.com",
        html_content="<b>42 €</b>",
        files=[str(tmp_path / "rows.csv")],
    ).execute({})
    assert server.recipients == ["ops@example.com", "data@example.com", "audit@example.com"]
    assert (server.message["Subject"], server.message["Bcc"]) == ("Résumé Bcc: other@example.com", None)
    assert server.message.get_body().get_content().strip() == "<b>42 €</b>"
    assert [part.get_content() for part in server.message.iter_attachments()] == [b"a,b"]
