"""Each way that we know in which dropping could lose a row, or crash or wedge the server."""

import io
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from harness.both_ways import both_ways, same_with_less_work
from harness.protocol import flush_wal
from harness.server import wait_until

SEVEN = {"row_filter": "tenant = 7"}
LONG = "repeat('x', 9000)"


def gist(reading):
    """The tenant of each row, and the cause of each stale."""
    return [event.get("cause") or event["new"]["tenant"] for event in reading.events]


RULE_CHANGES = {
    "view": ("CREATE VIEW v AS SELECT * FROM t WHERE tenant = 7", {"views": "v"},
             "CREATE OR REPLACE VIEW v AS SELECT * FROM t WHERE tenant = {}"),
    "publication": ("CREATE PUBLICATION p FOR TABLE t WHERE (tenant = 7)", {"publications": "p"},
                    "ALTER PUBLICATION p SET TABLE t WHERE (tenant = {})"),
    "function": ("CREATE FUNCTION mine() RETURNS int IMMUTABLE RETURN 7",
                 {"row_filter": "tenant = public.mine()"},
                 "CREATE OR REPLACE FUNCTION mine() RETURNS int IMMUTABLE RETURN {}"),
    "feed": ("SELECT filterdecode.set_feed('f', 'row-filter', 'tenant = 7')", {"feed": "f"},
             "SELECT filterdecode.set_feed('f', 'row-filter', 'tenant = {}')"),
}


@pytest.mark.parametrize("source", RULE_CHANGES)
def test_a_row_goes_by_the_rule_of_its_own_time_and_an_overlap_is_told(db, source):
    """The rule ends as it began, and the writer's rows in between all fail it."""
    setup, options, change = RULE_CHANGES[source]
    db(setup)
    slot, writer = db.slot(), db.session()
    db("SELECT fill(1, 7)")
    writer("BEGIN; SELECT fill(200, 1)")
    db(change.format(1))
    writer("SELECT fill(200, 7)")
    db("SELECT fill(200, 7), fill(20, 1)")
    db(change.format(7))
    writer("SELECT fill(200, 1); COMMIT")
    db("SELECT fill(200, 1), fill(20, 7)")
    told = gist(same_with_less_work(slot, **options))
    assert [each for each in told if each in (1, 7)] == [7] + [1] * 20 + [7] * 20
    assert told.count("overlap") == 2


@pytest.mark.parametrize("write", ["SELECT fill(1, 1)", "INSERT INTO unread VALUES (1)"])
def test_one_dropped_row_is_enough_for_an_overlap(db, write):
    db("""CREATE TABLE unread (id int PRIMARY KEY);
          CREATE PUBLICATION p FOR TABLE t WHERE (tenant = 7)""")
    slot, writer = db.slot(), db.session()
    db("SELECT fill(200, 1); INSERT INTO unread SELECT generate_series(2, 200)")
    writer(f"BEGIN; {write}")
    db("ALTER PUBLICATION p SET TABLE t, unread")
    writer("COMMIT")
    assert gist(same_with_less_work(slot, publications="p")).count("overlap") == 1


@pytest.mark.parametrize("end", ["COMMIT", "PREPARE TRANSACTION 'unseen'"])
def test_a_rule_that_is_changed_by_an_origin_that_is_left_out(db, end):
    """The look-up for the writer's later rows must not decide its earlier ones."""
    db("""CREATE VIEW v AS SELECT * FROM t WHERE tenant = 7;
          SELECT pg_replication_origin_create('elsewhere')""")
    slot, writer, unseen = db.slot(), db.session(), db.session()
    db("SELECT fill(1, 7)")
    writer("BEGIN; SELECT fill(3, 7), fill(2, 1)")
    unseen("SELECT pg_replication_origin_session_setup('elsewhere')")
    unseen(f"BEGIN; CREATE OR REPLACE VIEW v AS SELECT * FROM t WHERE tenant = 1; {end}")
    if end != "COMMIT":
        unseen("COMMIT PREPARED 'unseen'")
    unseen("SELECT pg_replication_origin_session_reset()")
    writer("SELECT fill(50, 2), fill(1, 1); COMMIT")
    db("SELECT pg_replication_origin_drop('elsewhere')")
    assert gist(both_ways(slot, views="v", origin="none")[1]) == [7, 7, 7, 7, "overlap", 1]


def test_a_partition_that_is_detached_under_its_writer(db):
    db("""CREATE TABLE root (LIKE t INCLUDING ALL) PARTITION BY RANGE (id);
          ALTER TABLE root ATTACH PARTITION t FOR VALUES FROM (0) TO (1000)""")
    slot, writer, migrator = db.slot(), db.session(), db.session(options="-c lock_timeout=100")
    db("SELECT fill(1, 7)")
    writer("BEGIN; LOCK ONLY root IN ROW EXCLUSIVE MODE; SELECT fill(2, 7)")
    with pytest.raises(psycopg2.errors.LockNotAvailable):  # it waits once it has committed
        migrator("ALTER TABLE root DETACH PARTITION t CONCURRENTLY")
    writer("SELECT fill(50, 1); COMMIT")
    assert gist(both_ways(slot, tables="root")[1]) == [7, "partition", 7, 7, "overlap"]


def test_a_transactions_own_ddl_ends_its_dropping(db):
    db("CREATE VIEW v AS SELECT * FROM t WHERE tenant = 7")
    slot = db.slot()
    db("""BEGIN; SELECT fill(500, 1); SAVEPOINT s;
          CREATE OR REPLACE VIEW v AS SELECT * FROM t WHERE tenant = 1;
          RELEASE s; SELECT fill(30, 1); COMMIT""")
    assert gist(same_with_less_work(slot, views="v")).count(1) == 30


def test_a_table_that_is_renamed_attached_or_rewritten_is_looked_up_again(db):
    db("""CREATE TABLE root (LIKE t INCLUDING ALL) PARTITION BY RANGE (id);
          CREATE SCHEMA wanted""")
    slot = db.slot()
    rows = "INSERT INTO {} SELECT nextval('ids'), {} FROM generate_series(1, 100)"
    db(rows.format("t", 1))
    db("ALTER TABLE root ATTACH PARTITION t DEFAULT")
    db(rows.format("t", 2))
    db("ALTER TABLE root DETACH PARTITION t")
    db("VACUUM FULL t")
    db(rows.format("t", 3))
    db("ALTER TABLE t SET SCHEMA wanted")
    db(rows.format("wanted.t", 4))
    told = gist(same_with_less_work(slot, 0.8, tables="root, wanted.*"))
    assert [told.count(tenant) for tenant in (1, 2, 3, 4)] == [0, 100, 0, 100]


def test_a_rule_that_changes_between_two_chunks_of_a_value(db):
    """Nothing can hold a writer there, so the value is long and we try until it happens."""
    def position(session):
        return session.value("SELECT pg_current_wal_insert_lsn() - '0/0'")

    def add_the_table_in_mid_value():
        db("DROP PUBLICATION IF EXISTS p; CREATE PUBLICATION p")
        slot = db.slot()
        writer(f"BEGIN; SELECT fill(30, 1, {LONG})")
        db("BEGIN; ALTER PUBLICATION p ADD TABLE t")
        start = position(db)
        write = pool.submit(writer, f"SELECT fill(1, 2, repeat('x', {size}))")
        db(f"DO 'BEGIN WHILE pg_current_wal_insert_lsn() - ''0/0'' < {start + 100_000}"
           " LOOP END LOOP; END'; COMMIT")
        was_between = position(db) < start + size
        write.result()
        writer("COMMIT")
        if not was_between:
            db("SELECT pg_drop_replication_slot(%s)", slot.name)
        return was_between and slot

    writer, size = db.session(), 10_000_000
    with ThreadPoolExecutor() as pool:
        slot = wait_until(add_the_table_in_mid_value, "a commit between two chunks")
    _, on = both_ways(slot, publications="p")
    assert [len(event["new"]["body"]) for event in on.events if "new" in event] == [size]


@pytest.mark.parametrize("write", [
    f"SELECT fill(1, 1, {LONG})",
    f"UPDATE t SET body = {LONG} WHERE id < 5 AND tenant = 1",
    f"SAVEPOINT s; SELECT fill(2, 1), fill(1, 1, {LONG}); RELEASE s"])
def test_the_row_that_ends_queued_chunks_is_kept(db, write):
    """The server would take them for those of the next change, and crash if that is a DELETE."""
    slot = db.slot()
    db(f"BEGIN; SELECT fill(100, 1), fill(1, 7); {write}; DELETE FROM t WHERE tenant = 7; COMMIT")
    assert [event["op"] for event in both_ways(slot, **SEVEN)[1].events] == ["insert", "delete"]


@pytest.mark.parametrize("before", ["SELECT", "SELECT fill(5, 1)"])
def test_so_is_the_last_page_of_a_multi_insert(db, before):
    """Only the batch's first row has chunks, and its later pages hold no pointer."""
    slot = db.slot()
    db("SELECT fill(50, 1), fill(1, 7)")
    db(f"BEGIN; {before}")
    db.connection.cursor().copy_from(io.StringIO("".join(
        f"{-n}\t1\t{'x' * (9000 if n == 0 else 100)}\n" for n in range(300))), "t")
    db("DELETE FROM t WHERE tenant = 7; COMMIT")
    assert [event["op"] for event in both_ways(slot, **SEVEN)[1].events] == ["insert", "delete"]


def test_speculative_inserts_are_kept(db):
    slot = db.slot()
    db("SELECT fill(100, 1)")
    db(f"""SELECT fill(20, 1);
           INSERT INTO t SELECT g, 1 + g % 2 * 6, CASE WHEN g % 3 = 0 THEN {LONG} END
               FROM generate_series(91, 130) g ON CONFLICT (id, tenant) DO UPDATE SET body = 'b';
           SELECT fill(1, 2)""")
    assert gist(both_ways(slot, **SEVEN)[1]) == [7] * 20


def test_so_is_the_delete_of_one_that_lost_its_race(db):
    """The loser is held in an index's expression, between its heap insert and the check."""
    db("""CREATE TABLE gate (id int, tenant int, body text);
          ALTER TABLE gate REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
          CREATE FUNCTION held(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
              'BEGIN PERFORM pg_advisory_xact_lock_shared(1) WHERE $1 = 2; RETURN $1; END';
          CREATE INDEX ON gate (held(tenant));
          CREATE UNIQUE INDEX ON gate (id)""")
    slot, loser = db.slot(), db.session()
    db("SELECT pg_advisory_lock(1)")
    race = f"""INSERT INTO gate SELECT g, 1 FROM generate_series(2, 50) g;
               DELETE FROM gate;
               INSERT INTO gate VALUES (1, 2, {LONG}) ON CONFLICT (id) DO NOTHING;
               INSERT INTO gate VALUES (51, 1), (52, 7)"""
    with ThreadPoolExecutor() as pool:
        lost = pool.submit(loser, race)
        try:
            wait_until(lambda: db("SELECT 1 FROM pg_locks WHERE NOT granted"), "the loser")
            db("INSERT INTO gate VALUES (1, 7)")
        finally:
            db("SELECT pg_advisory_unlock(1)")
        lost.result()
    assert gist(both_ways(slot, tables="gate", **SEVEN)[1]) == [7, 7]


def test_a_prepared_transaction_with_ddl_in_a_savepoint_can_be_rolled_back(db):
    """Only a change of the top transaction itself arms the server's check for an abort."""
    slot = db.slot(two_phase=True)
    db("SELECT fill(100, 1)")
    db("""BEGIN; SELECT fill(100, 1); SAVEPOINT s;
          CREATE TABLE fresh (id int, tenant int); INSERT INTO fresh VALUES (1, 7);
          PREPARE TRANSACTION 'doomed'""")
    db("ROLLBACK PREPARED 'doomed'")
    db("VACUUM pg_class")
    db("BEGIN; SELECT fill(100, 1), fill(1, 7); PREPARE TRANSACTION 'kept'")
    db("COMMIT PREPARED 'kept'")
    flush_wal(db)
    off, on = (slot.through(db.session()).messages(
        "peek_binary", {"proto_version": 3, "two_phase": "on", "prefilter": value, **SEVEN})
        for value in ("off", "on"))
    assert b"".join(data[:1] for data in on).endswith(b"PrbRIPK")
    assert on == off


def test_ddl_that_straddles_the_restart_position(db):
    """It is read only in part, and executes no invalidation when it is skipped."""
    db("CREATE PUBLICATION p FOR TABLE t WHERE (tenant = 7)")
    slot, migrator, anchor = db.slot(), db.session(), db.session()
    migrator("BEGIN; ALTER PUBLICATION p SET TABLE t WHERE (tenant = 1)")
    db("CHECKPOINT")
    anchor("BEGIN; SELECT fill(50, 2)")
    db("CHECKPOINT")
    anchor("SELECT fill(50, 2)")
    migrator("COMMIT")
    for _ in range(3):
        db("CHECKPOINT")
        slot.read(publications="p")
    db("SELECT fill(50, 1), fill(50, 7)")
    anchor("COMMIT")
    assert gist(both_ways(slot, publications="p")[1]).count(1) == 50


@pytest.mark.parametrize("absent, options", [
    ("DROP PUBLICATION p", {"publications": "p"}), ("DROP VIEW v", {"views": "v"})])
@pytest.mark.parametrize("end", ["ROLLBACK", "COMMIT"])
def test_a_look_up_neither_gives_a_warning_nor_uses_it_up(db, absent, options, end):
    create = "CREATE PUBLICATION p FOR TABLE t; CREATE VIEW v AS TABLE t"
    db(f"{create}; {absent}")
    slot = db.slot()
    db(f"BEGIN; SELECT fill(100, 1); {end}")
    db(f"DROP PUBLICATION IF EXISTS p; DROP VIEW IF EXISTS v; {create}")
    _, on = both_ways(slot, **options)
    assert len(on.warnings) == (end == "COMMIT")


def test_nor_does_it_raise_the_error_of_rows_that_never_commit(db):
    db("""CREATE PUBLICATION a FOR TABLE t (id, tenant); CREATE PUBLICATION b FOR TABLE t;
          CREATE TABLE other (id int)""")
    slot = db.slot()
    db("BEGIN; SELECT fill(100, 1); ROLLBACK")
    db("ALTER PUBLICATION a SET TABLE t")
    assert both_ways(slot, publications="a, b")[1].error is None


def test_nor_does_it_wait_for_the_locks_of_an_open_writer(db):
    db("""CREATE VIEW v AS SELECT * FROM t WHERE tenant = 7;
          CREATE PUBLICATION p FOR TABLE t WHERE (tenant = 7); SET lock_timeout = '10s'""")
    slot, writer = db.slot(), db.session()
    writer("BEGIN; SELECT fill(1000, 1); LOCK t, v; REINDEX TABLE t")
    for options in SEVEN, {"views": "v"}, {"publications": "p"}:
        off, on = both_ways(slot, **options)
        assert on.error is None and on.spilled_bytes < off.spilled_bytes


def test_nor_does_it_make_the_stream_remember_a_name(db):
    """The table has an excluded name only while rows are written that never commit."""
    db("ALTER TABLE t RENAME TO hidden; SELECT pg_replication_origin_create('elsewhere')")
    slot, unseen = db.slot(), db.session()
    db("BEGIN; INSERT INTO hidden SELECT generate_series(1, 100), 1; ROLLBACK")
    unseen("SELECT pg_replication_origin_session_setup('elsewhere')")
    unseen("ALTER TABLE hidden RENAME TO t")
    unseen("SELECT pg_replication_origin_session_reset()")
    db("SELECT pg_replication_origin_drop('elsewhere'), fill(20, 7)")
    _, on = both_ways(slot, exclude_tables="hidden", missing_ok="on", origin="none")
    assert gist(on) == [7] * 20


def test_a_table_that_its_transaction_goes_on_to_hide(db):
    slot = db.slot()
    db("SELECT fill(200, 1), fill(5, 7); ALTER TABLE t RENAME TO hidden")
    db("DROP TABLE hidden")
    _, on = both_ways(slot, exclude_tables="hidden", missing_ok="on", include_schema="on",
                      **SEVEN)
    assert on.events and "insert" not in [event["op"] for event in on.events]
