"""A database of a test's own, with its connections and slots."""

import itertools
import json
import subprocess
from contextlib import closing
from decimal import Decimal
from typing import Any, Optional

import psycopg2.extras

from harness.server import Server, wait_until

Event = dict[str, Any]
_numbers = itertools.count(1)


def parse_json(text: str) -> Any:
    """Keeps every digit, and refuses what is not JSON, such as a bare NaN."""
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")
    return json.loads(text, parse_float=Decimal, parse_constant=refuse)


def option_pairs(options: dict[str, Any]) -> list[str]:
    """Names and values in turn. A list repeats its option."""
    pairs = []
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            pairs += [name, str(value)]
    return pairs


def changes(events: list[Event]) -> list[Event]:
    """The events without begin and commit."""
    return [event for event in events if event["op"] not in ("begin", "commit")]


class Session:
    """A connection in autocommit mode; calling it runs SQL."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.connection.notices = []
        psycopg2.extras.register_default_json(connection, loads=parse_json)
        psycopg2.extras.register_default_jsonb(connection, loads=parse_json)

    def __call__(self, sql: str, *args: Any) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, args or None)
            return list(cursor.fetchall()) if cursor.description is not None else []

    def value(self, sql: str, *args: Any) -> Any:
        [(value,)] = self(sql, *args)
        return value

    def column(self, sql: str, *args: Any) -> list[Any]:
        return [value for (value,) in self(sql, *args)]

    def result(self, query: str) -> list[Event]:
        """A query's rows, as to_jsonb gives them."""
        return self.column(f"SELECT to_jsonb(result.*) FROM ({query}) result")

    def take_warnings(self) -> list[str]:
        warnings = [notice for notice in self.connection.notices if notice.startswith("WARNING")]
        self.connection.notices.clear()
        return warnings


class Database(Session):
    """Use as a context manager. It is also the first session."""

    def __init__(self, server: Server, encoding: str = "UTF8") -> None:
        self.server = server
        self.name = f"db{next(_numbers)}"
        self._administer(f"CREATE DATABASE {self.name} TEMPLATE template0 ENCODING '{encoding}'")
        super().__init__(server.connect(self.name, client_encoding="UTF8"))
        self._sessions: list[Session] = [self]

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *exception: object) -> None:
        for session in self._sessions:
            session.connection.close()
        self._roll_back_prepared()
        mine = f"FROM pg_replication_slots WHERE database = '{self.name}'"
        wait_until(lambda: not self._administer(
            f"SELECT pg_terminate_backend(active_pid) {mine} AND active"), "idle slots")
        self._administer(f"DROP DATABASE {self.name} WITH (FORCE)")

    def _roll_back_prepared(self) -> None:
        """One that a failed test left would block every later slot's creation."""
        for (gid,) in self._administer(
                f"SELECT gid FROM pg_prepared_xacts WHERE database = '{self.name}'"):
            with closing(self.server.connect(self.name)) as connection:
                Session(connection)("ROLLBACK PREPARED %s", gid)

    def _administer(self, sql: str) -> list[tuple[Any, ...]]:
        session = Session(self.server.connect())
        try:
            return session(sql)
        finally:
            session.connection.close()

    def dsn(self, user: str = "postgres") -> str:
        return self.server.dsn(self.name, user)

    def session(self, user: str = "postgres", **options: Any) -> Session:
        session = Session(self.server.connect(self.name, user, client_encoding="UTF8", **options))
        self._sessions.append(session)
        return session

    def slot(self, plugin: str = "filterdecode", two_phase: bool = False) -> "Slot":
        name = f"slot{next(_numbers)}"
        self("SELECT pg_create_logical_replication_slot(%s, %s, false, %s)",
             name, plugin, two_phase)
        return Slot(self, name)


class Slot:
    """Options are keyword arguments, so "_" stands for "-"."""

    def __init__(self, db: Database, name: str, session: Optional[Session] = None) -> None:
        self.db = db
        self.name = name
        self.session = session or db

    def through(self, session: Session) -> "Slot":
        return Slot(self.db, self.name, session)

    def messages(self, function: str, options: dict[str, Any],
                 upto: str | None = None) -> list[Any]:
        """The data of pg_logical_slot_<function>_changes()."""
        return self.session.column(
            f"SELECT data FROM pg_logical_slot_{function}_changes"
            "(%s, %s, NULL, VARIADIC %s::text[])", self.name, upto, option_pairs(options))

    def events(self, **options: Any) -> list[Event]:
        """Consumes what is waiting, with begin and commit."""
        return [parse_json(line) for line in self.messages("get", options)]

    def read(self, **options: Any) -> list[Event]:
        """Consumes what is waiting, without begin and commit."""
        return changes(self.events(**options))

    def peek(self, **options: Any) -> list[Event]:
        return changes([parse_json(line) for line in self.messages("peek", options)])

    def recvlogical_command(self, options: dict[str, Any], user: str = "postgres") -> list[str]:
        command = [str(self.db.server.bindir / "pg_recvlogical"), "-d", self.db.dsn(user),
                   "-S", self.name, "--start", "--no-loop", "-f", "-"]
        pairs = option_pairs(options)
        for name, value in zip(pairs[::2], pairs[1::2]):
            command += ["-o", f"{name}={value}"]
        return command

    def recvlogical(self, user: str = "postgres",
                    **options: Any) -> "subprocess.CompletedProcess[bytes]":
        """Consumes what is waiting through pg_recvlogical."""
        end = self.db.value("SELECT pg_current_wal_flush_lsn()")
        result = subprocess.run(self.recvlogical_command(options, user) + ["--endpos", end],
                                capture_output=True, timeout=300)
        self.wait_until_idle()
        return result

    def wait_until_idle(self) -> None:
        wait_until(lambda: bool(self.db.value(
            "SELECT NOT active FROM pg_replication_slots WHERE slot_name = %s", self.name)),
            "the slot's release")
