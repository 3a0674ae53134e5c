"""A stream that has nothing to send holds up neither the WAL nor the writers."""

import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import psycopg2.extras
import pytest

from harness.server import wait_until
from harness.soak import FORMATS


@pytest.fixture
def slot(db):
    db("""CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE unread (id int);
          CREATE VIEW v AS SELECT id FROM t WHERE id < 0""")
    return db.slot()


@pytest.fixture(params=FORMATS)
def listen(request, db, slot):
    """A function that answers keepalives as a subscriber does, and fails on any row."""
    with closing(psycopg2.connect(
            db.dsn(), application_name="idle",
            connection_factory=psycopg2.extras.LogicalReplicationConnection)) as connection:
        cursor = connection.cursor()
        cursor.start_replication(slot.name, options={"views": "v", **FORMATS[request.param]})

        def listen():
            select.select([cursor], [], [], 0.01)
            while message := cursor.read_message():
                assert request.param == "wal2json"
                assert message.payload in (b'{"action":"B"}', b'{"action":"C"}')
            cursor.send_feedback(write_lsn=cursor.wal_end, flush_lsn=cursor.wal_end, force=True)

        yield listen


def test_the_slot_advances_and_releases_the_wal(db, slot, listen):
    db("INSERT INTO t SELECT generate_series(1, 1000); INSERT INTO unread VALUES (1)")
    end = db.value("SELECT pg_current_wal_flush_lsn()")

    def wal_is_released():
        db("CHECKPOINT")
        listen()
        return db.value("SELECT restart_lsn >= %s FROM pg_replication_slots WHERE slot_name = %s",
                        end, slot.name)

    wait_until(wal_is_released, "the slot to advance")


def test_a_filtered_commit_does_not_wait_for_ever_for_a_synchronous_consumer(db, listen):
    writer = db.session()
    with ThreadPoolExecutor() as pool:
        try:
            db("ALTER SYSTEM SET synchronous_standby_names = idle")
            db("SELECT pg_reload_conf()")
            wait_until(lambda: listen() or db.column(
                "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"), "its promotion")
            db("CHECKPOINT")  # the checkpointer tells the writers of the setting
            write = pool.submit(writer, "ALTER TABLE t ADD x int; INSERT INTO t VALUES (1)")
            wait_until(lambda: db.column(
                "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"), "the commit")
            wait_until(lambda: listen() or write.done(), "the commit's release")
            write.result()
        finally:
            db("ALTER SYSTEM RESET synchronous_standby_names")
            db("SELECT pg_reload_conf()")
