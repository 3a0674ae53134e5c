"""What DDL costs the reader."""

import time
from statistics import median
from typing import Any, Callable

from harness.database import Database, Slot

from bench.data import in_transactions
from bench.measure import Failure
from bench.studies import Findings, Study
from bench.targets import Verdict

# Writes the WAL of some DDL on a number of objects in a new schema, and returns a slot before it.
Migration = Callable[[Database, str, int], Slot]


def for_each(db: Database, statement: str, count: int, per_transaction: int) -> None:
    in_transactions(db, f"FOR n IN low..high LOOP EXECUTE format($${statement}$$, n); END LOOP",
                    1, count, per_transaction)


def alter_tables(db: Database, schema: str, count: int) -> Slot:
    for_each(db, f"CREATE TABLE {schema}.t%s (id int)", count, 100)
    slot = db.slot()
    for_each(db, f"ALTER TABLE {schema}.t%s ADD plan int DEFAULT 1", count, count)
    return slot


def create_views(db: Database, schema: str, count: int) -> Slot:
    db(f"CREATE TABLE {schema}.t (id int PRIMARY KEY)")
    slot = db.slot()
    for_each(db, f"CREATE VIEW {schema}.v%1$s AS SELECT id FROM {schema}.t WHERE id = %1$s",
             count, 1)
    return slot


def seconds_to_read(slot: Slot, runs: int, expected: int, **options: Any) -> float:
    """The median, for a new connection that must get that many stale events."""
    slot.db("CHECKPOINT")  # flushes the WAL
    seconds = []
    for _ in range(runs):
        reader = slot.through(slot.db.session())
        started = time.monotonic()
        events = reader.peek(**options)
        seconds.append(time.monotonic() - started)
        reader.session.connection.close()
        if [event["op"] for event in events] != ["stale"] * expected:
            raise Failure(f"gave {len(events):,} events, not {expected:,} times stale")
    return median(seconds)


def scaling(migration: Migration, option: str) -> Callable[[Database, int, int], Findings]:
    def study(db: Database, rows: int, runs: int) -> Findings:
        seconds = {}
        for count in rows // 10, rows:
            db(f"CREATE SCHEMA s{count}")
            seconds[count] = seconds_to_read(migration(db, f"s{count}", count), runs, count,
                                             **{option: f"s{count}.*"})
        ratio = seconds[rows] / seconds[rows // 10]
        return ([["objects", "median s"], *([f"{n:,}", f"{s:.3f}"] for n, s in seconds.items())],
                [Verdict("ten times as many take at most 15x the time", f"{ratio:.1f}x",
                         ratio <= 15)])
    return study


MIGRATIONS = [
    Study("alter-tables", "tables that get a column with a default, in one transaction", 5_000,
          scaling(alter_tables, "tables")),
    Study("create-views", "views created in a streamed schema, one a transaction", 2_000,
          scaling(create_views, "views")),
]
