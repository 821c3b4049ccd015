"""Sends email through the server that `[smtp]` names, as `airflow.utils.email` does."""

import re
import smtplib
import ssl
from collections.abc import Iterable, Mapping
from email.message import EmailMessage
from email.utils import formataddr, formatdate, getaddresses
from pathlib import Path
from typing import Any

from windvane.sdk import lookup
from windvane.sdk.configuration import conf
from windvane.sdk.exceptions import AirflowException
from windvane.sdk.masking import mask_password

Addresses = str | Iterable[str] | None


def send_email(
    to: Addresses,
    subject: str,
    html_content: str,
    files: Iterable[str] | None = None,
    dryrun: bool = False,
    cc: Addresses = None,
    bcc: Addresses = None,
    mime_subtype: str = "mixed",
    mime_charset: str = "utf-8",
    conn_id: str | None = None,
    custom_headers: Mapping[str, Any] | None = None,
    from_email: str | None = None,
    **_: Any,
) -> None:
    sender = (
        from_email
        or conf.get("email", "from_email", fallback=None)
        or conf.get("smtp", "smtp_mail_from", fallback="airflow@example.com")
    )
    message, recipients = build_mime_message(
        sender, to, subject, html_content, files, cc, bcc, mime_subtype, mime_charset, custom_headers
    )
    conn_id = conn_id or conf.get("email", "email_conn_id", fallback="smtp_default")
    send_mime_email(sender, recipients, message, conn_id, dryrun)


def build_mime_message(
    mail_from: str | None,
    to: Addresses,
    subject: str,
    html_content: str,
    files: Iterable[str] | None = None,
    cc: Addresses = None,
    bcc: Addresses = None,
    mime_subtype: str = "mixed",
    mime_charset: str = "utf-8",
    custom_headers: Mapping[str, Any] | None = None,
) -> tuple[EmailMessage, list[str]]:
    """The message, and everyone who is to get it."""
    shown, copied, hidden = map(get_email_address_list, (to, cc, bcc))
    message = EmailMessage()
    headers = {"From": mail_from, "To": ", ".join(shown), "Cc": ", ".join(copied), "Subject": subject}
    for name, value in (headers | {"Date": formatdate(localtime=True), **(custom_headers or {})}).items():
        if value:
            message[name] = " ".join(str(value).splitlines())  # A line break would start another header.
    message.set_content(html_content, subtype="html", charset=mime_charset, cte="base64")
    for file in map(Path, files or ()):
        message.add_attachment(file.read_bytes(), "application", "octet-stream", filename=file.name)
    if message.is_multipart():
        message.set_type(f"multipart/{mime_subtype}")
    return message, [*shown, *copied, *hidden]


def get_email_address_list(addresses: Addresses) -> list[str]:
    """From a list, or from text that separates them with commas or semicolons."""
    if not isinstance(addresses, str):
        return list(addresses or ())
    text = re.sub(r"[,;\s]+$", "", addresses).replace(";", ",")
    return [formataddr(pair) for pair in getaddresses([text]) if pair[1]]


def send_mime_email(
    e_from: str, e_to: str | list[str], mime_msg: Any, conn_id: str = "smtp_default", dryrun: bool = False
) -> None:
    if dryrun:
        return
    with _connect() as server:
        if conf.getboolean("smtp", "smtp_starttls", fallback=True) and not isinstance(
            server, smtplib.SMTP_SSL
        ):
            server.starttls(context=ssl.create_default_context())
        user, password = _credentials(conn_id)
        if user and password:
            server.login(user, password)
        server.send_message(mime_msg, e_from, e_to)


def _connect() -> smtplib.SMTP:
    host = conf.get("smtp", "smtp_host", fallback="localhost")
    port = conf.getint("smtp", "smtp_port", fallback=25)
    timeout = conf.getfloat("smtp", "smtp_timeout", fallback=30)
    try:
        if conf.getboolean("smtp", "smtp_ssl", fallback=False):
            return smtplib.SMTP_SSL(host, port, timeout=timeout, context=ssl.create_default_context())
        return smtplib.SMTP(host, port, timeout=timeout)
    except OSError as error:
        raise AirflowException(
            f"The mail server {host}:{port} cannot be reached: {error}. Check [smtp] smtp_host and smtp_port."
        ) from None


def _credentials(conn_id: str) -> tuple[str | None, str | None]:
    if (connection := lookup.find_connection(conn_id)) and connection.login:
        user, password = connection.login, connection.password
    else:
        user, password = (conf.get("smtp", key, fallback=None) for key in ("smtp_user", "smtp_password"))
    mask_password(password)
    return user, password
