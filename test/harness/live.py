"""A replication connection that stays open while a test goes on writing."""

import select
from typing import Any, Iterator

import psycopg2
import psycopg2.extras

from harness.database import Event, Slot, changes, parse_json


class LiveStream:
    """Use as a context manager. The stream has started when it is entered."""

    def __init__(self, slot: Slot, user: str = "postgres", **options: str) -> None:
        self._slot = slot
        self.connection = psycopg2.connect(
            slot.db.dsn(user), connection_factory=psycopg2.extras.LogicalReplicationConnection)
        self._cursor: Any = self.connection.cursor()
        try:
            self._cursor.start_replication(slot.name, options=options)
        except psycopg2.Error:
            self.__exit__()
            raise

    def __enter__(self) -> "LiveStream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.connection.close()
        self._slot.wait_until_idle()

    def messages(self) -> Iterator[bytes]:
        """The messages of one transaction."""
        while True:
            message = self._cursor.read_message()
            if message is None:
                if not select.select([self._cursor], [], [], 120)[0]:
                    raise TimeoutError("gave up waiting for a message")
                continue
            yield message.payload
            if message.payload.rpartition(b"\n")[2].startswith(b'{"op":"commit"'):
                return

    def transaction(self) -> list[Event]:
        """The next transaction, without begin and commit."""
        return changes([parse_json(line.decode()) for message in self.messages()
                        for line in message.split(b"\n")])
