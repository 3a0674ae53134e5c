"""A standby reports DDL as its primary does."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness.database import Database, Session, Slot
from harness.server import MAJOR, Server, wait_until

MIGRATIONS = [
    "ALTER TABLE p ADD plan text DEFAULT 'free'",
    "ALTER TABLE p ALTER v TYPE numeric USING v * 100",
    "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
    "ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY",
    "ALTER TABLE p RENAME TO q",
]


@pytest.mark.skipif(MAJOR < 16, reason="a standby can decode from 16")
def test_a_standby_gives_the_same_events():
    with Server() as primary:
        db = Database(primary)
        db("""CREATE TYPE mood AS ENUM ('sad');
              CREATE TABLE p (id int, v int, m mood) PARTITION BY LIST (id);
              CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
              CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
              INSERT INTO p VALUES (1, 1, 'sad'), (2, 2, 'sad')""")
        slot = db.slot()  # it also keeps the catalogs' old rows for the standby
        with Server(primary) as standby, closing(standby.connect(db.name)) as connection:
            reader = Session(connection)
            with ThreadPoolExecutor() as pool:
                created = pool.submit(
                    reader, "SELECT pg_create_logical_replication_slot('s', 'filterdecode')")
                wait_until(lambda: db("SELECT pg_log_standby_snapshot(), txid_current()")
                           and created.done(), "the slot")
            for ddl in MIGRATIONS:
                db(ddl)
            end = db.value("SELECT pg_current_wal_flush_lsn()")
            wait_until(lambda: reader.value("SELECT pg_last_wal_replay_lsn() >= %s", end), "replay")

            events = Slot(db, "s", reader).peek(tables="q", include_schema="on")
            assert events == slot.peek(tables="q", include_schema="on")
            assert {event["op"] for event in events} == {
                "type", "schema", "truncate", "insert", "stale"}
