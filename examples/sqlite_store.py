"""Applies filterdecode's JSON events to SQLite files, one for each route.

Each file stores the LSN of its last transaction together with the rows, and
ignores what it has had. So files need not commit together, and repeats do no harm.

A view can show the rows of several tables, which are emptied and altered one by
one and may have equal keys. So each has its own table here, and a view unites them.
"""

import fcntl
import hashlib
import json
import os
import re
import sqlite3
import sys
from pathlib import Path
from typing import Any, Callable, Optional

Event = dict[str, Any]
Row = dict[str, Any]

# Given an event of a view, the "schema" and "table" of the others that the view reads.
OtherTables = Callable[[Event], list[Event]]

MAIN = "main.sqlite"
MAX_IDLE_FILES = 100
MAX_UNION_TERMS = 500  # SQLite's limit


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


def unreserved(name: str) -> str:
    return quote(name) if name.lower().startswith("sqlite_") else name


def table_name(event: Event) -> str:
    """As in "public.orders" or "public.feed from public.orders". Quotes keep odd names apart."""
    name = ".".join(part if re.fullmatch(r"\w+", part) else quote(part)
                    for part in (event["schema"], event["table"]))
    return f"{unreserved(event['view'])} from {name}" if "view" in event else unreserved(name)


def view_name(event: Event) -> Optional[str]:
    return unreserved(event["view"]) if "view" in event else None


def before_rename(event: Event) -> Event:
    return {**event, **event.get("was", {})}


def file_name(event: Event) -> str:
    """A route can be any text, so only its plain characters are shown, and a hash."""
    if "route" not in event:
        return MAIN
    route = to_json(event["route"])
    shown = re.sub(r"[^A-Za-z0-9]+", "_", route).strip("_")[:40]
    return f"route-{shown}-{hashlib.sha256(route.encode()).hexdigest()[:20]}.sqlite"


class File:
    """One SQLite file. Its tables get their columns from the rows that come."""

    def __init__(self, path: Path, other_tables: OtherTables) -> None:
        self.other_tables = other_tables
        self.db = sqlite3.connect(path, isolation_level=None, timeout=60)
        self.db.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA legacy_alter_table = ON; -- a rename leaves views as they are written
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
        if view_name(event) in self.columns:
            self.adopt(event)
        op, table = event["op"], table_name(event)
        if op == "truncate":
            self.truncate(table, event)
        elif op == "schema":
            self.change_schema(table, event)
        elif op in ("skipped", "stale"):
            self.mark_stale(event, event.get("reason", "a change was skipped"))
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

    def truncate(self, table: str, event: Event) -> None:
        if table in self.columns:
            self.db.execute(f"DELETE FROM {quote(table)}")
        if "resync" in event:
            self.clear_stale(event)
            self.resynced.add(table)

    def stale_reason(self, name: Optional[str]) -> Optional[str]:
        found = self.db.execute("SELECT reason FROM stale WHERE name = ?", [name]).fetchone()
        return found[0] if found else None

    def mark_stale(self, event: Event, reason: str) -> None:
        """A view is listed for as long as any of its tables is."""
        table, mark = table_name(event), "INSERT OR IGNORE INTO stale VALUES (?, ?)"
        if self.db.execute(mark, [table, reason]).rowcount:
            print(f"{table} needs a resync: {reason}", file=sys.stderr)
        if view := view_name(event):
            self.db.execute(mark, [view, reason])

    def clear_stale(self, event: Event) -> None:
        self.db.execute("DELETE FROM stale WHERE name = ?", [table_name(event)])
        self.db.execute("DELETE FROM stale WHERE name = :view AND NOT EXISTS "
                        "(SELECT 1 FROM stale WHERE instr(name, :view || ' from ') = 1)",
                        {"view": view_name(event)})

    def write(self, table: str, event: Event) -> None:
        unchanged = event.get("unchanged", [])
        self.make_room(table, event, [*event["new"], *unchanged])
        old = self.take(table, event) if event["op"] != "insert" else None
        if old is None and (unchanged or event["op"] == "update"):
            self.mark_stale(event, "a row changed that the copy does not have")
        row = {name: old[name] for name in unchanged if old} | to_sqlite(event["new"])
        self.db.execute(f"INSERT INTO {quote(table)} ({', '.join(map(quote, row))}) "
                        f"VALUES ({', '.join('?' * len(row))})", list(row.values()))

    def take(self, table: str, event: Event) -> Optional[Row]:
        """Removes the row that an event refers to, if it is there, and returns it."""
        wanted = to_sqlite(event["key"] if "key" in event else event["old"])
        columns = self.columns.get(table, [])
        if not wanted.keys() <= set(columns):
            if self.has_rows(table):
                self.mark_stale(event, "its columns have changed")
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

    def make_room(self, table: str, event: Event, names: list[str]) -> None:
        if table in self.resynced:
            self.drop(table)
        if table not in self.columns:
            self.create(table, names, list(event.get("key", [])))
            self.unite(event)
        for name in names:
            if name not in self.columns[table]:
                self.db.execute(f"ALTER TABLE {quote(table)} ADD {quote(name)}")
                self.columns[table].append(name)
                self.unite(event)
                if self.has_rows(table):  # the stream does not say what they hold there
                    self.mark_stale(event, f"column {quote(name)} is new")

    def create(self, table: str, names: list[str], key: list[str]) -> None:
        self.db.execute(f"CREATE TABLE {quote(table)} ({', '.join(map(quote, names))})")
        self.db.execute(f"CREATE INDEX {quote('key of ' + table)} ON {quote(table)} "
                        f"({', '.join(map(quote, key or names[:1]))})")
        self.columns[table] = names

    def drop(self, table: str) -> None:
        self.resynced.discard(table)
        if self.columns.pop(table, None):
            self.db.execute(f"DROP TABLE {quote(table)}")

    def unite(self, event: Event) -> None:
        """Defines the event's view, if it has one, as all of its tables."""
        if not (view := view_name(event)):
            return
        tables = {table: names for table, names in self.columns.items()
                  if table.startswith(f"{view} from ")}
        shown = dict.fromkeys(name for names in tables.values() for name in names)
        selects = ["SELECT {} FROM {}".format(
            ", ".join(f"{quote(name) if name in names else 'NULL'} AS {quote(name)}"
                      for name in shown), quote(table)) for table, names in tables.items()]
        groups = (" UNION ALL ".join(selects[start:start + MAX_UNION_TERMS])
                  for start in range(0, len(selects), MAX_UNION_TERMS))
        self.db.execute(f"DROP VIEW IF EXISTS {quote(view)}")
        if tables:
            self.db.execute(f"CREATE VIEW {quote(view)} AS "
                            + " UNION ALL ".join(f"SELECT * FROM ({group})" for group in groups))

    def change_schema(self, table: str, event: Event) -> None:
        old = before_rename(event)
        reason = self.stale_reason(table_name(old))
        self.clear_stale(old)
        if "created" in event or "dropped" in event:
            self.drop(table)
        else:
            if table_name(old) in self.columns:
                self.rebuild(table_name(old), event)
            if reason:
                self.mark_stale(event, reason)
        self.unite(event)

    def rebuild(self, old: str, event: Event) -> None:
        """Moves a table's rows into one with the name and the columns of a schema event."""
        table, columns, had = table_name(event), event["columns"], self.columns.pop(old)
        self.db.execute(f"DROP INDEX IF EXISTS {quote('key of ' + old)}")
        self.db.execute(f"ALTER TABLE {quote(old)} RENAME TO earlier")
        self.resynced.discard(old)
        self.drop(table)
        if columns:
            self.create(table, [column["name"] for column in columns], event.get("key", []))
            fills = to_sqlite({column["name"]: column.get("fill")
                               for column in columns if column.get("was") not in had})
            values = ("?" if column["name"] in fills else quote(column["was"])
                      for column in columns)
            self.db.execute(f"INSERT INTO {quote(table)} SELECT {', '.join(values)} FROM earlier",
                            list(fills.values()))
        self.db.execute("DROP TABLE earlier")
        for column in columns:
            if "was" in column and column["was"] not in had and self.has_rows(table):
                self.mark_stale(event, f"column {quote(column['name'])} is new")

    def adopt(self, event: Event) -> None:
        """Takes over a view's rows from release 1.0.0, which kept them all in one table."""
        view, own = unreserved(event["view"]), before_rename(event)
        others, reason = self.other_tables(event), self.stale_reason(view)
        self.db.execute(f"ALTER TABLE {quote(view)} RENAME TO {quote(table_name(own))}")
        self.columns[table_name(own)] = self.columns.pop(view)
        self.unite(event)
        if others or reason:
            for source in own, *others:
                self.mark_stale({**own, **source},
                                reason or "the file does not say which table each row is from")


class Store:
    """A folder of files. The main one also says whether the first load is complete."""

    def __init__(self, folder: Path, other_tables: OtherTables) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.other_tables = other_tables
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
            self.files[name] = File(self.folder / name, self.other_tables)
        return self.files[name]

    def start_afresh(self, slot: str) -> None:
        """Claims a slot before it is created, and discards an unfinished load."""
        self.file(MAIN).db.execute("UPDATE position SET slot = ?", [slot])
        for path in self.folder.glob("route-*.sqlite*"):
            path.unlink()

    def apply(self, event: Event, lsn: int) -> None:
        if event["op"] in ("truncate", "schema"):  # they hold for all routes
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
