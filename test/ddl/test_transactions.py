"""DDL in transactions that overlap, are streamed in progress, or are prepared."""

import re
import subprocess
from pathlib import Path
from contextlib import closing

import psycopg2.extras
import pytest

from harness.brief import brief, with_causes
from harness.server import wait_until

FILL = "INSERT INTO filler SELECT generate_series(1, 3000)"
STREAMING = {"proto_version": 3, "streaming": "on"}


def stale_warnings(slot, **options):
    """Consumes in the pgoutput format, and returns the tables that it warns of."""
    slot.session.take_warnings()
    slot.messages("get_binary", options)
    return re.findall(r'"public\.(\w+)" is stale', "".join(slot.session.take_warnings()))


def test_an_open_transaction_is_masked_from_when_its_view_is_replaced(db):
    db("CREATE TABLE t (id int, email text); CREATE VIEW v AS SELECT id, email FROM t")
    slot, writer = db.slot(), db.session()
    writer("BEGIN; INSERT INTO t VALUES (1, 'before')")
    db("CREATE OR REPLACE VIEW v AS SELECT id, 'masked'::text AS email FROM t")
    writer("INSERT INTO t VALUES (2, 'after'); COMMIT")
    assert with_causes(slot.read(views="v")) == [
        ("stale", "t", "column"), ("insert", "t", 1, "before"), ("stale", "t", "overlap"),
        ("insert", "t", 2, "masked")]


def test_a_write_that_overlaps_a_detach_leaves_only_the_partitions_rows_stale(db):
    db("""CREATE TABLE p (id int) PARTITION BY LIST (id);
          CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); SET lock_timeout = 100""")
    slot, writer = db.slot(), db.session()
    db("INSERT INTO p VALUES (1)")  # or the detach is the first commit, which is always watched
    writer("BEGIN; INSERT INTO p VALUES (1)")
    with pytest.raises(psycopg2.errors.LockNotAvailable):  # it waits once it has committed
        db("ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY")
    db("RESET lock_timeout")
    writer("COMMIT")
    _, detach, _, overlap = slot.read(tables="p")
    assert (detach["cause"], overlap["cause"]) == ("partition", "overlap")
    assert overlap["where"] == detach["where"]


def test_a_minor_release_that_lacks_the_fix_for_that_gives_a_warning(db):
    """The function came with the fix."""
    headers = subprocess.check_output([db.server.bindir / "pg_config", "--includedir-server"])
    has_fix = "ReorderBufferGetInvalidations" in Path(
        headers.decode().strip(), "replication/reorderbuffer.h").read_text()
    db("CREATE TABLE t (id int PRIMARY KEY)")
    db.slot().peek(query="TABLE t")
    assert ("Upgrade it to PostgreSQL" in "".join(db.take_warnings())) == (not has_fix)


def test_a_write_that_overlaps_harmless_ddl_gives_no_stale(db):
    db("CREATE TABLE t (id int); CREATE VIEW v AS SELECT id FROM t")
    slot, writer = db.slot(), db.session()
    writer("BEGIN; INSERT INTO t VALUES (1)")
    db("CREATE OR REPLACE VIEW v AS SELECT id FROM t; CREATE FUNCTION f() RETURNS int RETURN 1")
    writer("COMMIT")
    assert brief(slot.read(views="v")) == [("insert", "t", 1)]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("first, meanwhile, rule", [
    ("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
     "CREATE TABLE u AS SELECT 'sad'::mood", {}),
    ("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
     "ALTER TABLE t ADD m mood; INSERT INTO t VALUES (1, 'sad')", {}),
    ("ALTER PUBLICATION pub ADD TABLES IN SCHEMA public",
     "CREATE TABLE u AS SELECT 1", {"publications": "pub"}),
])
def test_ddl_is_reported_for_a_table_that_comes_before_its_commit(db, first, meanwhile, rule,
                                                                  streamed):
    db("CREATE TYPE mood AS ENUM ('sad'); CREATE PUBLICATION pub;"
       "CREATE TABLE t (id int); CREATE TABLE filler (id int)")
    slot = db.slot().through(db.session(options="-c logical_decoding_work_mem=64kB"))
    options = {**rule, **(STREAMING if streamed else {"proto_version": 1})}
    migration = db.session()
    migration(f"BEGIN; {first}; {FILL}")
    db(meanwhile)
    assert stale_warnings(slot, **options) == []
    migration("COMMIT")
    assert meanwhile.split()[2] in stale_warnings(slot, **options)


@pytest.mark.parametrize("ending, expected", [
    ("COMMIT", ["t"]),
    (f"{FILL}; COMMIT", ["t"]),
    ("ROLLBACK", []),
    (f"ROLLBACK TO before_ddl; {FILL}; COMMIT", []),
])
def test_a_streamed_transaction_is_reported_if_and_when_it_commits(db, ending, expected):
    db("CREATE TABLE t (id int); CREATE TABLE filler (id int)")
    slot = db.slot().through(db.session(options="-c logical_decoding_work_mem=64kB"))
    migration = db.session()
    migration(f"BEGIN; {FILL}; SAVEPOINT before_ddl; ALTER TABLE t ADD n int DEFAULT 1; {FILL}")
    db("SELECT txid_current(), pg_logical_emit_message(true, 'flush', '')")
    assert stale_warnings(slot, **STREAMING) == []
    migration(ending)
    db("SELECT txid_current(), pg_logical_emit_message(true, 'flush', '')")
    assert stale_warnings(slot, **STREAMING) == expected


ADD = "ALTER TABLE t ADD n int DEFAULT 1"


@pytest.mark.parametrize("afterwards", ["SELECT", FILL])
@pytest.mark.parametrize("kept, undone, is_stale", [
    ("SELECT", f"{ADD}; {FILL}", False),
    ("SELECT", f"DROP TABLE t; {FILL}", False),
    ("SELECT", f"SAVEPOINT inner_one; {ADD}; RELEASE inner_one; {FILL}", False),
    ("SELECT", "ALTER TABLE filler ALTER id TYPE bigint", False),
    ("CREATE TEMP TABLE scratch ()", FILL, False),
    ("CREATE TABLE u ()", FILL, False),
    (ADD, FILL, True),
    (ADD, f"ALTER TABLE t DROP n; {FILL}", True),
    (f"{ADD}; {FILL}", f"ALTER TABLE t DROP n; {FILL}", True),
    (ADD, "ALTER TABLE t DROP n; ALTER TABLE filler ALTER id TYPE bigint", True),
])
def test_a_savepoint_can_be_rolled_back_after_it_was_streamed(db, kept, undone, is_stale,
                                                              afterwards):
    db("CREATE TABLE t (id int); CREATE TABLE filler (id int)")
    logged, migration = len(db.server.log()), db.session()
    sender = psycopg2.connect(db.dsn(), options="-c logical_decoding_work_mem=64kB",
                              connection_factory=psycopg2.extras.LogicalReplicationConnection)

    def read_to_a_marker():
        db("SELECT pg_logical_emit_message(true, 'marker', '')")
        wait_until(lambda: any(b"marker" in message.payload
                               for message in iter(stream.read_message, None)), "the marker")

    with closing(sender):
        stream = sender.cursor()
        stream.start_replication(
            db.slot().name, options={"proto_version": "2", "streaming": "on", "messages": "on"})
        migration(f"BEGIN; {FILL}; {kept}; SAVEPOINT s; {undone}")
        read_to_a_marker()
        migration(f"ROLLBACK TO s; {afterwards}; COMMIT")
        read_to_a_marker()
    assert ("stale" in db.server.log()[logged:]) == is_stale


@pytest.mark.parametrize("fill", ["SELECT", FILL])
def test_a_prepared_transaction_is_reported_at_its_prepare(db, fill):
    db("CREATE TABLE t (id int); CREATE TABLE filler (id int)")
    slot = db.slot(two_phase=True).through(db.session(options="-c logical_decoding_work_mem=64kB"))
    db(f"BEGIN; {fill}; ALTER TABLE t ADD n int DEFAULT 1; PREPARE TRANSACTION 'ddl'")
    assert stale_warnings(slot, **STREAMING, two_phase="on") == ["t"]
    db("COMMIT PREPARED 'ddl'")


@pytest.mark.parametrize("fill", ["SELECT", FILL])
@pytest.mark.parametrize("ending, expected", [("COMMIT", ["t", "t"]), ("ROLLBACK", ["t"])])
def test_prepared_ddl_that_locks_no_table_is_reported_again_at_its_commit(db, fill, ending,
                                                                          expected):
    db("CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (m mood); CREATE TABLE filler (id int)")
    slot = db.slot(two_phase=True).through(db.session(options="-c logical_decoding_work_mem=64kB"))
    db(f"BEGIN; {fill}; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; PREPARE TRANSACTION 'ddl'")
    db(f"{ending} PREPARED 'ddl'")
    warned = stale_warnings(slot, **STREAMING, two_phase="on")
    assert warned == expected or (ending, warned) == ("ROLLBACK", [])  # the server may skip it


def test_a_prepared_write_is_stale_again_if_its_rule_changes_before_it_commits(db):
    db("CREATE TABLE t (id int); CREATE VIEW v AS SELECT id FROM t")
    slot = db.slot(two_phase=True)
    db("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'write'")
    db("CREATE OR REPLACE VIEW v AS SELECT id FROM t WHERE id > 1")
    db("COMMIT PREPARED 'write'")
    assert stale_warnings(slot, views="v", proto_version=3, two_phase="on") == ["t", "t"]


def test_the_comparison_takes_no_lock(db):
    db("""CREATE TYPE addr AS (city text);
          CREATE TABLE p (id int, a addr) PARTITION BY RANGE (id);
          CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
          CREATE TABLE p2 PARTITION OF p DEFAULT; INSERT INTO p VALUES (1), (11)""")
    slot = db.slot().through(db.session(options="-c lock_timeout=1"))
    for ddl in ("ALTER TABLE p ADD b addr DEFAULT ROW('Oslo')", "ALTER TABLE p DETACH PARTITION p1",
                "ALTER TABLE p ADD n serial"):
        db(ddl)
    expected = slot.peek(include_schema="on", tables="p")
    db.session()("BEGIN; LOCK p, p1; ALTER TYPE addr ADD ATTRIBUTE zip int")
    assert slot.peek(include_schema="on", tables="p") == expected
    assert {"schema", "stale", "truncate", "insert"} <= {event["op"] for event in expected}
