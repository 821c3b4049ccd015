"""The Celery application, and the scheduler's way to hand it tickets."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import msgspec
from celery import Celery
from kombu.messaging import Producer

from windvane.config import authoring, workers
from windvane.errors import ConfigError
from windvane.protocol import Ticket

TASK_NAME = "windvane.launch"
SOCKET_TIMEOUT = 2.0  # without one, publishing to a frozen Redis blocks for ever


def create_app() -> Celery:
    url = workers.broker_url.get()
    app = Celery("windvane", set_as_current=False, fixups=())
    app.conf.update(
        broker_read_url=url,  # unlike broker_url, these two do not give way to CELERY_BROKER_URL
        broker_write_url=url,
        broker_connection_timeout=SOCKET_TIMEOUT,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        task_default_queue=authoring.default_queue.get(),
        task_ignore_result=True,
        # A ticket is a hint: the scheduler repeats a lost one, whereas a late ack repeats a running one.
        task_acks_late=False,
        # A full worker leaves tickets to the others.
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # affects only late acks; stops a warning
    )
    try:
        if "://" not in url:
            raise ValueError("it is not a URL")
        app.connection_for_write().transport  # noqa: B018
    except (KeyError, ValueError, ImportError) as error:
        raise ConfigError(
            f"{workers.broker_url} cannot be used ({type(error).__name__}). "
            "Write it as redis://:password@host:6379/0, with special characters percent-encoded."
        ) from None
    return app


class Publisher:
    """Writes Celery's messages on one open connection, at a fraction of the cost of `send_task`."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._producer: Producer | None = None
        self._declared: set[str] = set()

    def publish(self, tickets: Sequence[tuple[str, Ticket]]) -> None:
        with self._lock:
            if self._producer:
                with suppress(OSError):  # the broker may have restarted since the last time
                    return self._send(tickets)
            return self._send(tickets)

    def _send(self, tickets: Sequence[tuple[str, Ticket]]) -> None:
        try:
            producer = self._producer = self._producer or self._connect()
            for queue in {queue for queue, _ in tickets} - self._declared:
                self._app.amqp.queues[queue].declare(channel=producer.channel)
                self._declared.add(queue)
            with producer.batch():
                for queue, ticket in tickets:
                    producer.publish(
                        msgspec.json.encode([[ticket.launch_id, ticket.token], {}, {}]),
                        routing_key=queue,
                        content_type="application/json",
                        content_encoding="utf-8",
                        correlation_id=ticket.launch_id,
                        headers={"lang": "py", "task": TASK_NAME, "id": ticket.launch_id},
                    )
        except Exception as error:  # each transport has its own family of errors
            self._disconnect()
            address = self._app.connection_for_write().as_uri()
            raise OSError(f"The broker at {address} cannot be reached: {error.__cause__ or error}") from error

    def _connect(self) -> Producer:
        timeouts = ("socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout")
        options = dict.fromkeys(timeouts, SOCKET_TIMEOUT) | {"max_retries": 0}
        connection = self._app.connection_for_write(transport_options=options)
        return Producer(connection.default_channel, auto_declare=False)

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        self._declared.clear()
        if producer:
            with suppress(Exception):
                producer.connection.collect(socket_timeout=SOCKET_TIMEOUT)


@cache
def _publisher() -> Publisher:
    return Publisher(create_app())


def publish(tickets: Sequence[tuple[str, Ticket]]) -> None:
    """Put each ticket on its queue, or raise OSError. Some may have gone out even then."""
    _publisher().publish(tickets)
