"""A client of the logical replication protocol, written from its documentation."""

import io
import select
from collections import defaultdict
from typing import Any, NamedTuple, Optional

import psycopg2.extras

from harness.database import Database, Slot, option_pairs
from harness.server import wait_until

Message = tuple[Any, bytes]  # with its LSN
UNCHANGED = ...


class Reader(io.BytesIO):
    def take(self, length: int) -> bytes:
        data = self.read(length)
        assert len(data) == length, "a message ends early"
        return data

    def number(self, length: int) -> int:
        return int.from_bytes(self.take(length), "big")

    def letter(self) -> str:
        return self.take(1).decode()

    def string(self) -> str:
        return self.take(self.getvalue().index(0, self.tell()) + 1 - self.tell())[:-1].decode(
            errors="backslashreplace")

    def value(self) -> Any:
        kind = self.letter()
        return self.take(self.number(4)) if kind in "tb" else {"n": None, "u": UNCHANGED}[kind]


class Relation(NamedTuple):
    name: str
    identity: str
    columns: list[str]
    key: list[str]
    types: list[bytes]


class Change(NamedTuple):
    kind: str
    relation: Relation
    rows: dict[str, dict[str, Any]]  # by label: N, K or O


def parse_relation(reader: Reader) -> Relation:
    relation = Relation(f"{reader.string()}.{reader.string()}", reader.letter(), [], [], [])
    for _ in range(reader.number(2)):
        flags, name = reader.number(1), reader.string()
        relation.columns.append(name)
        relation.key.extend([name] * flags)
        relation.types.append(reader.take(8))
    return relation


def parse_rows(reader: Reader, relation: Relation) -> dict[str, dict[str, Any]]:
    rows = {}
    while label := reader.read(1).decode():
        assert reader.number(2) == len(relation.columns), "a row does not fit its description"
        rows[label] = {name: reader.value() for name in relation.columns}
    return rows


class Consumer:
    """Keeps what commits. As a subscriber does, it reads a streamed transaction at its end."""

    def __init__(self, messages: list[Message]) -> None:
        self.changes: list[Change] = []
        self._relations: dict[int, Relation] = {}
        self._spooled: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
        self._prepared: dict[int, list[Change]] = {}
        self._pending: list[Change] = []
        self._block: Optional[int] = None
        for _, data in messages:
            self._receive(data)

    def _receive(self, data: bytes) -> None:
        kind, xid = chr(data[0]), int.from_bytes(data[1:5], "big")
        if kind == "S":
            self._block = xid
        elif kind == "E":
            self._block = None
        elif kind == "A":
            self._abort(xid, int.from_bytes(data[5:9], "big"))
        elif self._block is not None and kind != "O":
            self._spooled[self._block].append((xid, data[:1] + data[5:]))
        elif kind in "CcPpKr":
            self._finish(kind, data)
        elif kind not in "BbO":
            self._apply(data)

    def _abort(self, top: int, aborted: int) -> None:
        spool = self._spooled[top]
        xids = [xid for xid, _ in spool]
        if aborted == top:
            spool.clear()
        elif aborted in xids:
            del spool[xids.index(aborted):]

    def _finish(self, kind: str, data: bytes) -> None:
        offset = {"c": 1, "r": 34}.get(kind, 26)
        xid = int.from_bytes(data[offset:offset + 4], "big")
        for _, spooled in self._spooled.pop(xid, []) if kind in "cp" else []:
            self._apply(spooled)
        if kind in "Pp":
            self._prepared[xid] = self._pending
        elif kind in "Cc":
            self.changes += self._pending
        elif kind == "K":
            self.changes += self._prepared.pop(xid)
        self._pending = []

    def _apply(self, data: bytes) -> None:
        reader = Reader(data)
        kind = reader.letter()
        if kind == "R":
            relid = reader.number(4)
            self._relations[relid] = parse_relation(reader)
        elif kind in "IUD":
            relation = self._relations[reader.number(4)]
            self._pending.append(Change(kind, relation, parse_rows(reader, relation)))
        elif kind == "T":
            count, _ = reader.number(4), reader.number(1)
            self._pending += [Change(kind, self._relations[reader.number(4)], {})
                              for _ in range(count)]
        else:
            assert kind in "YM", data


def peek(slot: Slot, **options: Any) -> list[Message]:
    return [(lsn, bytes(data)) for lsn, data in slot.session(
        "SELECT lsn, data FROM pg_logical_slot_peek_binary_changes"
        "(%s, NULL, NULL, VARIADIC %s::text[])", slot.name, option_pairs(options))]


def flush_wal(db: Database) -> int:
    """Lets a decoder see the work of open transactions, and returns the end of the WAL."""
    db("SELECT pg_logical_emit_message(true, 'flush', '')")
    return int(db.value("SELECT pg_current_wal_flush_lsn() - '0/0'"))


class Walsender:
    """A replication connection. Use as a context manager."""

    def __init__(self, slot: Slot, settings: str = "", **options: Any) -> None:
        self.messages: list[Message] = []
        self._connection = psycopg2.connect(
            slot.db.dsn(), options=settings,
            connection_factory=psycopg2.extras.LogicalReplicationConnection)
        self._cursor = self._connection.cursor()
        self._cursor.start_replication(slot.name, options=options)

    def __enter__(self) -> "Walsender":
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()

    def read_up_to(self, end: int) -> None:
        def arrived() -> bool:
            select.select([self._connection], [], [], 0.01)
            while message := self._cursor.read_message():
                self.messages.append((message.data_start, message.payload))
            return bool(self._cursor.wal_end >= end)
        wait_until(arrived, "the walsender to catch up")
