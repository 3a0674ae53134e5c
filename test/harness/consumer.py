"""A consumer of the JSON format that survives losing its connection."""

import select
import socket
from typing import Any, Optional

import psycopg2
import psycopg2.extras

from harness.database import Event, parse_json
from harness.replica import Replica


class Consumer:
    """Applies whole transactions, and knows those that come again by their lsn."""

    def __init__(self, dsn: str, slot: str, **options: str) -> None:
        self.dsn = dsn
        self.slot = slot
        self.replica = Replica()
        self.repeats = 0
        self._options = options
        self._cursor: Any = None
        self._pending: list[Event] = []
        self._position = 0

    def _connect(self) -> None:
        self._pending = []
        self._cursor = psycopg2.connect(
            self.dsn, connection_factory=psycopg2.extras.LogicalReplicationConnection).cursor()
        self._cursor.start_replication(self.slot, options=self._options)

    def _next_message(self) -> Optional[Any]:
        """Any error is the test's failure, unless it comes from a lost connection."""
        try:
            if self._cursor is None:
                self._connect()
            message = self._cursor.read_message()
            if message is None:
                select.select([self._cursor], [], [], 0.01)
            return message
        except psycopg2.Error as error:
            if error.pgcode not in (None, "55006", "57P01", "57P02", "57P03"):
                raise
            self.die()
            return None

    def read(self, limit: int = 1000) -> None:
        """Reads until there is a pause, or up to a number of messages."""
        for _ in range(limit):
            message = self._next_message()
            if message is None:
                return
            for line in message.payload.decode().split("\n"):
                self._take(parse_json(line))

    def _take(self, event: Event) -> None:
        assert (event["op"] == "begin") == (not self._pending), event
        self._pending.append(event)
        if event["op"] != "commit":
            return
        high, low = event["lsn"].split("/")
        position = int(high, 16) << 32 | int(low, 16)
        if position > self._position:
            self.replica.apply(self._pending)
            self._position = position
        else:
            self.repeats += 1
        self._pending = []

    def confirm(self) -> None:
        self._cursor.send_feedback(flush_lsn=self._position, force=True)

    def die(self) -> None:
        """Goes away without a word to the server, as a killed process does."""
        if self._cursor is not None and not self._cursor.connection.closed:
            with socket.fromfd(self._cursor.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as twin:
                twin.shutdown(socket.SHUT_RDWR)
            self._cursor.connection.close()
        self._cursor = None
