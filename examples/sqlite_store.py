"""Applies filterdecode's JSON events to SQLite files, one for each route.

Each file stores the LSN of its last transaction together with the rows, and
ignores what it has had. So files need not commit together, and repeats do no harm.
"""

import fcntl
import hashlib
import json
import os
import re
import sqlite3
import sys
from pathlib import Path
from typing import Any, Optional

Event = dict[str, Any]
Row = dict[str, Any]

MAIN = "main.sqlite"
MAX_IDLE_FILES = 100


class Number(str):
    """A number's own digits, where a float or SQLite's integer would lose some."""


def parse_integer(text: str) -> object:
    return int(text) if len(text) <= 20 and -2**63 <= int(text) < 2**63 else Number(text)


parse_event = json.JSONDecoder(parse_float=Number, parse_int=parse_integer).decode


def to_json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(k)}:{to_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value)


def to_sqlite(row: Row) -> Row:
    return {name: to_json(value) if isinstance(value, (dict, list, Number)) else value
            for name, value in row.items()}


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def table_name(event: Event) -> str:
    """As in "public.orders". Quotes keep odd names apart, and clear of SQLite's own."""
    name = event.get("view") or ".".join(
        part if re.fullmatch(r"\w+", part) else quote(part)
        for part in (event["schema"], event["table"]))
    return quote(name) if name.lower().startswith("sqlite_") else name


def file_name(event: Event) -> str:
    """A route can be any text, so only its plain characters are shown, and a hash."""
    if "route" not in event:
        return MAIN
    route = to_json(event["route"])
    shown = re.sub(r"[^A-Za-z0-9]+", "_", route).strip("_")[:40]
    return f"route-{shown}-{hashlib.sha256(route.encode()).hexdigest()[:20]}.sqlite"


class File:
    """One SQLite file. Its tables get their columns from the rows that come."""

    def __init__(self, path: Path) -> None:
        self.db = sqlite3.connect(path, isolation_level=None, timeout=60)
        self.db.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            BEGIN;
            CREATE TABLE IF NOT EXISTS position AS SELECT NULL AS slot, 0 AS lsn;
            CREATE TABLE IF NOT EXISTS stale (name PRIMARY KEY, reason);
            COMMIT""")
        self.slot: Optional[str]
        self.lsn: int
        self.slot, self.lsn = self.db.execute("SELECT slot, lsn FROM position").fetchone()
        self.columns: dict[str, list[str]] = {
            table: [column[1] for column in self.db.execute(f"PRAGMA table_info({quote(table)})")]
            for (table,) in self.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        self.resynced: set[str] = set()  # tables whose next row decides their columns anew

    def apply(self, event: Event, lsn: int) -> None:
        if lsn <= self.lsn:
            return
        self.begin()
        op, table = event["op"], table_name(event)
        if op == "truncate":
            self.truncate(table, "resync" in event)
        elif op in ("skipped", "stale"):
            self.mark_stale(table, event.get("reason", "a change was skipped"))
        elif op == "delete":
            self.take(table, event)
        else:
            self.write(table, event)

    def begin(self) -> None:
        if not self.db.in_transaction:
            self.db.execute("BEGIN IMMEDIATE")

    def commit(self, lsn: int) -> None:
        if self.db.in_transaction:
            self.db.execute("UPDATE position SET lsn = ?", [lsn])
            self.db.execute("COMMIT")
            self.lsn = lsn
            self.resynced.clear()

    def truncate(self, table: str, resync: bool) -> None:
        if table in self.columns:
            self.db.execute(f"DELETE FROM {quote(table)}")
        if resync:
            self.db.execute("DELETE FROM stale WHERE name = ?", [table])
            self.resynced.add(table)

    def mark_stale(self, table: str, reason: str) -> None:
        if self.db.execute("INSERT OR IGNORE INTO stale VALUES (?, ?)", [table, reason]).rowcount:
            print(f"{table} needs a resync: {reason}", file=sys.stderr)

    def write(self, table: str, event: Event) -> None:
        unchanged = event.get("unchanged", [])
        self.make_room(table, [*event["new"], *unchanged], list(event.get("key", [])))
        old = self.take(table, event) if event["op"] != "insert" else None
        if old is None and (unchanged or event["op"] == "update"):
            self.mark_stale(table, "a row changed that the copy does not have")
        row = {name: old[name] for name in unchanged if old} | to_sqlite(event["new"])
        self.db.execute(f"INSERT INTO {quote(table)} ({', '.join(map(quote, row))}) "
                        f"VALUES ({', '.join('?' * len(row))})", list(row.values()))

    def take(self, table: str, event: Event) -> Optional[Row]:
        """Removes the row that an event refers to, if it is there, and returns it."""
        wanted = to_sqlite(event["key"] if "key" in event else event["old"])
        columns = self.columns.get(table, [])
        if not wanted.keys() <= set(columns):
            if self.has_rows(table):
                self.mark_stale(table, "its columns have changed")
            return None
        rowid = min({"rowid", "_rowid_", "oid"} - {name.lower() for name in columns})
        match = " AND ".join(f"{quote(name)} IS ?" for name in wanted)
        found = self.db.execute(f"SELECT {rowid}, * FROM {quote(table)} WHERE {match} LIMIT 1",
                                list(wanted.values())).fetchone()
        if found is None:
            return None
        self.db.execute(f"DELETE FROM {quote(table)} WHERE {rowid} = ?", found[:1])
        return dict(zip(columns, found[1:]))

    def has_rows(self, table: str) -> bool:
        return table in self.columns and bool(
            self.db.execute(f"SELECT 1 FROM {quote(table)} LIMIT 1").fetchone())

    def make_room(self, table: str, names: list[str], key: list[str]) -> None:
        if table in self.resynced:
            self.resynced.remove(table)
            if self.columns.pop(table, None):
                self.db.execute(f"DROP TABLE {quote(table)}")
        if table not in self.columns:
            self.db.execute(f"CREATE TABLE {quote(table)} ({', '.join(map(quote, names))})")
            self.db.execute(f"CREATE INDEX {quote('key of ' + table)} ON {quote(table)} "
                            f"({', '.join(map(quote, key or names[:1]))})")
            self.columns[table] = names
        for name in names:
            if name not in self.columns[table]:
                self.db.execute(f"ALTER TABLE {quote(table)} ADD {quote(name)}")
                self.columns[table].append(name)
                if self.has_rows(table):  # the stream does not say what they hold there
                    self.mark_stale(table, f"column {quote(name)} is new")


class Store:
    """A folder of files. The main one also says whether the first load is complete."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError("another consumer is using it") from None
        self.files: dict[str, File] = {}
        main = self.file(MAIN)
        self.slot, self.loaded = main.slot, main.lsn > 0

    def file(self, name: str) -> File:
        if name not in self.files:
            self.files[name] = File(self.folder / name)
        return self.files[name]

    def start_afresh(self, slot: str) -> None:
        """Claims a slot before it is created, and discards an unfinished load."""
        self.file(MAIN).db.execute("UPDATE position SET slot = ?", [slot])
        for path in self.folder.glob("route-*.sqlite*"):
            path.unlink()

    def apply(self, event: Event, lsn: int) -> None:
        if event["op"] == "truncate":  # it holds for all routes
            for name in [MAIN, *(path.name for path in self.folder.glob("route-*.sqlite"))]:
                self.file(name).apply(event, lsn)
        elif event["op"] in ("insert", "update", "upsert", "delete", "skipped", "stale"):
            self.file(file_name(event)).apply(event, lsn)

    def commit(self, lsn: int, loaded: bool = False) -> None:
        """When this returns, the transaction is on disk."""
        if loaded:
            self.file(MAIN).begin()
        for name in sorted(self.files, key=lambda name: name == MAIN):  # the main one last
            self.files[name].commit(lsn)
        if len(self.files) > MAX_IDLE_FILES:
            self.close_files()

    def close_files(self) -> None:
        """Discards what is not committed."""
        while self.files:
            self.files.popitem()[1].db.close()

    def close(self) -> None:
        self.close_files()
        os.close(self.lock)
