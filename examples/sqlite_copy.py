#!/usr/bin/python3
"""Keeps SQLite files equal to the result of filterdecode's rules.

The first run creates the slot and loads the rows; later runs go on from where
the files are. It can be killed at any moment.
"""

import argparse
import contextlib
import functools
import select
import sqlite3
import sys
import time
from pathlib import Path
from typing import Any

import psycopg2
import psycopg2.errors
import psycopg2.extras

from sqlite_store import Event, Store, parse_event, quote

Options = list[tuple[str, str]]

IDLE_SECONDS = 5
RETRY_SECONDS = 1
ROWS_PER_FETCH = 5000

# A lost connection, a restart, a slot that is still in use, a table rewritten during the load.
PASSING_SQLSTATES = ("08", "57P", "53300", "55006", "40001")

# check() lists leaves. Unless the event names one, they go by the name of an ancestor.
OTHER_TABLES = """
    WITH own AS (SELECT to_regclass(format('%%I.%%I', %(schema)s, %(table)s)) AS own),
         leaves AS (SELECT relation::regclass AS leaf FROM filterdecode.check(VARIADIC %(options)s)
                    WHERE view = %(view)s)
    SELECT DISTINCT nspname, relname
    FROM own, leaves, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = CASE WHEN own IN (TABLE leaves) THEN leaf
                       ELSE coalesce(pg_partition_root(leaf), leaf) END
      AND (own = leaf OR own IN (SELECT pg_partition_ancestors(leaf))) IS NOT TRUE"""


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def parse_lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def connect(dsn: str) -> "contextlib.closing[Any]":
    return contextlib.closing(psycopg2.connect(
        dsn, client_encoding="UTF8",
        connection_factory=psycopg2.extras.LogicalReplicationConnection))


def flatten(options: Options) -> list[str]:
    return [part for option in options for part in option]


def other_tables(dsn: str, options: Options, event: Event) -> list[Event]:
    """The tables that an event's view reads, besides the event's own."""
    with connect(dsn) as source:
        cursor = source.cursor()
        cursor.execute(OTHER_TABLES, {**event, "options": flatten(options)})
        return [{"schema": schema, "table": table} for schema, table in cursor]


def create_slot(stream: Any, slot: str, store: Store) -> int:
    """Returns where the slot starts, and leaves a transaction open that sees up to there."""
    stream.execute("SELECT 1 FROM pg_replication_slots WHERE slot_name = %s", [slot])
    if stream.fetchone():
        if store.slot is None:
            sys.exit(f"slot {quote(slot)} exists, but was not made for this folder")
        # An unfinished load cannot be resumed, as its snapshot is gone.
        with contextlib.suppress(psycopg2.errors.UndefinedObject):
            stream.execute(f"DROP_REPLICATION_SLOT {quote(slot)} WAIT")
    store.start_afresh(slot)

    # Not 'export': the server leaves that snapshot's rows open to vacuum for a moment.
    stream.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    stream.execute(f"CREATE_REPLICATION_SLOT {quote(slot)} LOGICAL filterdecode (SNAPSHOT 'use')")
    return parse_lsn(stream.fetchone()[1])


def load(stream: Any, slot: str, options: Options, store: Store) -> None:
    arguments = flatten(options)

    # A mistake in the options should not leave a slot behind.
    stream.execute("SELECT filterdecode.check(VARIADIC %s)", [arguments])

    start = create_slot(stream, slot, store)
    stream.execute("DECLARE load CURSOR FOR SELECT filterdecode.snapshot(VARIADIC %s)", [arguments])
    count = 0
    while True:
        stream.execute("FETCH %s FROM load", [ROWS_PER_FETCH])
        for (line,) in stream:
            store.apply(parse_event(line), start)
        count += stream.rowcount
        if stream.rowcount < ROWS_PER_FETCH:
            break
        say(f"loading: {count:,} rows", end="\r" if sys.stderr.isatty() else "\n")
    stream.execute("COMMIT")
    store.commit(start, loaded=True)
    say(f"load done: {count:,} rows")


def start_command(slot: str, options: Options) -> str:
    """Replication commands know no backslash escapes, which psycopg2's quoting would use."""
    pairs = ("{} '{}'".format(quote(name), value.replace("'", "''")) for name, value in options)
    return f"START_REPLICATION SLOT {quote(slot)} LOGICAL 0/0 ({', '.join(pairs)})"


def follow(stream: Any, store: Store, until: float) -> None:
    """Applies transactions until the stream has reached a position."""
    confirmed = 0
    transaction = 0  # the LSN of the one in hand
    while confirmed < until:
        if message := stream.read_message():
            for line in message.payload.splitlines():
                event = parse_event(line.decode())
                if event["op"] == "begin":
                    transaction = parse_lsn(event["lsn"])
                elif event["op"] == "commit":
                    store.commit(transaction)
                    transaction = 0
                else:
                    store.apply(event, transaction)
            sys.stderr.writelines(stream.connection.notices)
            stream.connection.notices.clear()

        # Between transactions, all that the server has passed is stored, or not ours.
        if not transaction and stream.wal_end > confirmed:
            confirmed = stream.wal_end
            stream.send_feedback(confirmed, confirmed, confirmed, force=True)
        elif not message and not select.select([stream], [], [], IDLE_SECONDS)[0]:
            stream.send_feedback(reply=True)


def run(dsn: str, slot: str, options: Options, store: Store, once: bool) -> None:
    if store.slot not in (None, slot):
        sys.exit(f"this folder belongs to slot {quote(store.slot or '')}")
    with connect(dsn) as source:
        stream = source.cursor()
        if not store.loaded:
            load(stream, slot, options, store)
        stream.execute("IDENTIFY_SYSTEM")
        present = parse_lsn(stream.fetchone()[2])
        stream.start_replication_expert(
            start_command(slot, options + [("batch", "on"), ("include-schema", "on")]))
        follow(stream, store, present if once else float("inf"))


def is_passing(error: psycopg2.Error, once: bool) -> bool:
    if error.pgcode is None:  # no answer from the server, which a single run does not wait for
        return not once and not isinstance(error, psycopg2.ProgrammingError)
    return error.pgcode.startswith(PASSING_SQLSTATES)


def parse_option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return name, value if equals else "on"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dsn", help='a connection string, such as "dbname=shop"')
    parser.add_argument("slot", help="the name of the slot to create and follow")
    parser.add_argument("folder", type=Path, help="where the SQLite files go")
    parser.add_argument("-o", dest="options", metavar="NAME=VALUE", type=parse_option,
                        action="append", default=[], help="an option of the plugin")
    parser.add_argument("--once", action="store_true", help="stop after catching up")
    args = parser.parse_args()
    options = args.options + [("format", "json")]
    find_others = functools.partial(other_tables, args.dsn, options)

    while True:
        try:
            with contextlib.closing(Store(args.folder, find_others)) as store:
                return run(args.dsn, args.slot, options, store, args.once)
        except psycopg2.Error as error:
            if not is_passing(error, args.once):
                sys.exit(str(error).strip())
            say(f"{str(error).strip()}\nreconnecting")
            time.sleep(RETRY_SECONDS)
        except (OSError, sqlite3.Error) as error:
            sys.exit(f"cannot write to {args.folder}: {error}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
