"""wal_sender_timeout ends a connection whose client has stopped reading, and no other."""

import select
from contextlib import closing

import psycopg2
import psycopg2.extras
import pytest

from harness.protocol import flush_wal
from harness.resync import resync
from harness.saboteur import install_saboteur
from harness.server import wait_until


class Client:
    """A replication connection that reads only when it is told to."""

    def __init__(self, slot, timeout, **options):
        self.connection = psycopg2.connect(
            slot.db.dsn(), options=f"-c wal_sender_timeout={timeout}",
            connection_factory=psycopg2.extras.LogicalReplicationConnection)
        self.connection.notices = self.received = []
        self.cursor = self.connection.cursor()
        self.cursor.start_replication(slot.name, options=options)

    def close(self):
        self.connection.close()

    def read_up_to(self, end):
        """Adds messages and warnings to "received", in the order of their arrival."""
        def arrived():
            select.select([self.connection], [], [], 0.01)
            while message := self.cursor.read_message():
                self.received.append(message.payload)
            return self.cursor.wal_end >= end
        wait_until(arrived, "the walsender to catch up")


@pytest.fixture
def slot(db):
    install_saboteur(db)
    db("CREATE EXTENSION filterdecode; CREATE TABLE t (id int PRIMARY KEY, note text)")
    return db.slot()


def test_a_slow_filter_that_matches_no_row_of_a_resync(db, slot):
    """The rows fit in one page, so to the server they are a single change."""
    db("""CREATE FUNCTION nap(seconds float8) RETURNS int IMMUTABLE LANGUAGE internal AS 'pg_sleep';
          INSERT INTO t SELECT generate_series(1, 150)""")
    slot.read()
    query = "SELECT id FROM t WHERE nap(0.02 * sign(id)) < 0"
    with closing(Client(slot, "2s", query=query)) as client:
        client.read_up_to(flush_wal(db))
        resync(slot, "t")
        client.read_up_to(flush_wal(db))
        db("TRUNCATE t")
        client.read_up_to(flush_wal(db))
        assert sum(b'"truncate"' in message for message in client.received) == 2


def test_the_rows_of_a_resync_do_not_pile_up_in_memory(db, slot):
    db("INSERT INTO t SELECT i, 'x' FROM generate_series(1, 100) i")
    slot.read()
    resync(slot, "t")
    readings = [event["new"]["bytes"] for event in slot.read(
        query="SELECT id, memory_in_use(length(repeat(note, 100000))) AS bytes FROM t")[1:]]
    assert len(readings) == 100
    assert max(readings) - min(readings) < 500_000
