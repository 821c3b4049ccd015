"""A StatsD listener on a real UDP socket."""

import socket
import threading

from tests.support.waiting import wait_for

SENTINEL = "the.end"


class StatsdListener:
    def __init__(self):
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self._socket.bind(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self.packets = []
        self._thread = threading.Thread(target=self._receive, daemon=True)
        self._caught_up = threading.Event()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._send_to_self("")
        self._thread.join()
        self._socket.close()

    def lines(self):
        """All that was sent before this call."""
        self._caught_up.clear()
        self._send_to_self(SENTINEL)
        wait_for(self._caught_up.is_set, "the listener to catch up", every=0.001)
        return [line for packet in list(self.packets) for line in packet.splitlines()]

    def values(self, name):
        """Those of one name, which may end in InfluxDB's tags, below the default prefix."""
        start = f"airflow.{name}:"
        return [
            float(line[len(start) :].partition("|")[0]) for line in self.lines() if line.startswith(start)
        ]

    def forget(self):
        self.lines()
        self.packets.clear()

    def _send_to_self(self, text):
        self._socket.sendto(text.encode(), ("127.0.0.1", self.port))

    def _receive(self):
        while packet := self._socket.recv(65536).decode():
            if packet == SENTINEL:
                self._caught_up.set()
            else:
                self.packets.append(packet)
