"""The copy heals by itself, and nobody sees it stale or empty meanwhile."""

import pytest

from harness.database import Database
from harness.program import Copy, rows
from harness.server import Server

VISITS = """
    CREATE TABLE visits (day int, id int, PRIMARY KEY (day, id)) PARTITION BY RANGE (day);
    CREATE TABLE early PARTITION OF visits FOR VALUES FROM (0) TO (10);
    CREATE TABLE late PARTITION OF visits FOR VALUES FROM (10) TO (20);
    INSERT INTO visits SELECT i, i FROM generate_series(0, 19) i;
    CREATE TABLE old (LIKE visits INCLUDING ALL); INSERT INTO old VALUES (25, 1), (26, 1);
    CREATE TABLE marks (id int PRIMARY KEY)"""
VERSIONS = "SELECT xmin::text, ctid FROM visits WHERE day BETWEEN 10 AND 19 ORDER BY day"


def test_only_a_partitions_rows_are_read_and_changed(copy):
    copy.source(VISITS)
    copy.once(tables="visits")
    untouched = copy.target(VERSIONS)
    logged = len(copy.source.server.log())
    copy.ends[0] += " options='-c log_statement=all'"

    copy.source("DROP TABLE early;"
                "ALTER TABLE visits ATTACH PARTITION old FOR VALUES FROM (20) TO (30)")
    copy.source("UPDATE visits SET id = 2 WHERE day = 25")
    log = copy.once()

    assert "repairing public.visits where " in log and "deleted 10 and inserted 1 " in log
    assert rows(copy.target, "TABLE visits") == rows(copy.source, "TABLE visits")
    assert copy.target(VERSIONS) == untouched
    assert copy.source.server.log()[logged:].count("snapshot_leaf") == 1


def test_a_repair_is_one_commit_that_blocks_no_writer(copy):
    copy.source(VISITS)

    with copy.follow(tables="visits, marks") as follower:
        before = rows(copy.target, "TABLE visits")
        blocker = copy.target.session()
        blocker("BEGIN; LOCK visits IN SHARE MODE")
        copy.source("TRUNCATE early; INSERT INTO marks VALUES (1)")
        follower.wait_for_output("repairing public.visits")

        status = copy.run("status").stdout
        assert "repairing" in status and "public.visits (stale since" in status
        copy.source("SET LOCAL lock_timeout = 1; INSERT INTO visits VALUES (1, 100)")
        assert rows(copy.target, "TABLE visits") == before
        assert copy.target("TABLE marks") == []

        blocker("ROLLBACK")
        follower.wait_until(
            lambda: rows(copy.target, "TABLE visits") == rows(copy.source, "TABLE visits"), "rows")
        assert "stale" not in copy.run("status").stdout


def test_only_a_routes_rows_are_changed(copy):
    copy.source("""CREATE TABLE t (tenant int, id int, PRIMARY KEY (tenant, id));
                   INSERT INTO t VALUES (1, 1), (1, 2), (2, 1)""")
    copy.once(route_by="tenant")
    copy.target("DELETE FROM t WHERE id = 1")

    copy.source("SELECT filterdecode.resync_route(%s, '1')", *copy.slots())

    assert "repairing public.t where (\"tenant\" = " in copy.once()
    assert copy.target("TABLE t ORDER BY id") == [(1, 1), (1, 2)]


def test_a_repair_writes_no_rows_to_the_sources_wal(db):
    db(VISITS + "; INSERT INTO old SELECT 25, i FROM generate_series(2, 50000) i")
    db("VACUUM FREEZE")

    with Server() as server:
        copy = Copy(db, Database(server))
        copy.once(tables="visits")
        db("ALTER TABLE visits ATTACH PARTITION old FOR VALUES FROM (20) TO (30)")
        before = db.value("SELECT pg_current_wal_insert_lsn()")
        assert "inserted 50001 " in copy.once()

    # Less than a byte a row.
    assert db.value("SELECT pg_current_wal_insert_lsn() - %s", before) < 50000


def test_it_says_when_a_snapshot_waits_and_starts_again_if_the_feed_changes(copy):
    """A swap of two columns shows whether rows were read under the later rule."""
    copy.source("""CREATE EXTENSION filterdecode; CREATE TABLE marks (id int);
                   CREATE TABLE t (id int PRIMARY KEY, a int, b int);
                   INSERT INTO t VALUES (1, 2, 3)""")
    set_feed = "SELECT filterdecode.set_feed('s', 'query', 'SELECT id, %s FROM t')"
    copy.source(set_feed % "a, b")
    writer = copy.source.session()
    writer("BEGIN; INSERT INTO marks VALUES (1)")
    holder = copy.target.session()
    holder("""CREATE FUNCTION hold() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
                  PERFORM pg_advisory_xact_lock(1) FROM pg_event_trigger_ddl_commands()
                  WHERE object_identity = 'public.t'; END $$;
              CREATE EVENT TRIGGER hold ON ddl_command_end EXECUTE FUNCTION hold();
              ALTER EVENT TRIGGER hold ENABLE ALWAYS; SELECT pg_advisory_lock(1)""")

    with copy.start("--slot=s") as follower:
        follower.wait_for_output("waiting for the source's open transactions")
        writer("COMMIT")
        follower.wait_until(lambda: holder("SELECT 1 FROM pg_locks WHERE NOT granted"
                                           " AND locktype = 'advisory'"), "the table")
        copy.source(set_feed % "b AS a, a AS b")
        holder("SELECT pg_advisory_unlock_all()")
        follower.wait_for_output("following the source")
    copy.once()

    assert "overtook the snapshot" in follower.output()
    assert copy.target("SELECT a, b FROM t") == [(3, 2)]


@pytest.mark.parametrize("rest", [
    "", "PARTITION BY HASH (id); CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2,"
    " REMAINDER 0); CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)"],
    ids=["plain", "partitioned"])
def test_a_generated_column_that_the_target_computes_otherwise(copy, rest):
    copy.source(f"""CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1;
                    CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (f(id)) STORED)
                    {rest}; INSERT INTO t SELECT generate_series(1, 9);
                    CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE RETURN -$1""")
    copy.once()

    copy.run("verify", "--repair")
    copy.assert_equal()
    assert "is not generated as on the source" in copy.run("finish").stderr
    copy.assert_equal()


def test_a_function_that_relies_on_a_search_path(copy):
    copy.source("""CREATE FUNCTION g(int) RETURNS int IMMUTABLE RETURN $1;
                   CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                       AS 'BEGIN RETURN g($1); END';
                   CREATE TABLE t (id int PRIMARY KEY, n int GENERATED ALWAYS AS (f(id)) STORED);
                   INSERT INTO t VALUES (1)""")
    log = copy.run("copy", "--once", status=2).stderr
    assert "could not copy public.t" in log and "public.f(integer)" in log and "search_path" in log

    for db in copy.source, copy.target:
        db("ALTER FUNCTION f SET search_path = public")
    copy.once()
    copy.assert_equal()


def test_hash_partitions_on_an_enum(copy):
    """An enum's hash is that of its OID, which is another on the target."""
    labels = ", ".join(f"'{i}'" for i in range(40))
    copy.source(f"""CREATE TYPE e AS ENUM ({labels});
                    CREATE TABLE t (k e PRIMARY KEY) PARTITION BY HASH (k);
                    CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
                    CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
                    INSERT INTO t SELECT unnest(enum_range(NULL::e));
                    CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root)""")
    assert "publish_via_partition_root" in copy.run("copy", "--once", status=2).stderr

    copy.once(publications="p")
    assert rows(copy.target, "TABLE t") == rows(copy.source, "TABLE t")


def test_a_row_that_a_mask_fails_on_stops_the_copy_and_does_not_show(copy):
    copy.source("CREATE TABLE t (id int PRIMARY KEY, v text)")
    copy.once(masks="t.id = value; t.v = (value::int + 1)::text")
    copy.source("INSERT INTO t VALUES (1, 'secret')")
    log = copy.run("copy", "--once", status=2).stderr
    assert "Guard the expression" in log and "secret" not in log and "on-error" not in log

    copy.source("UPDATE t SET v = '1'")
    copy.once()
    assert copy.target("TABLE t") == [(1, "2")]


def test_a_skipped_change(copy):
    copy.once()
    copy.source("CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1), (1), (2)")
    copy.source("UPDATE keyless SET n = 3 WHERE n = 2")

    assert "could not deliver one update" in copy.once()
    copy.assert_equal()


@pytest.mark.parametrize("damage", [
    "DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (9, 'in the way')", "DROP TABLE t",
    "ALTER TABLE t DROP v", "ALTER TABLE t ADD extra int", "ALTER TABLE t ALTER v TYPE char(1)"])
def test_damage_that_the_stream_runs_into(copy, damage):
    copy.source("CREATE TABLE t (id int PRIMARY KEY, v text);"
                "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    copy.once()
    copy.target(damage)

    copy.source("UPDATE t SET v = 'changed' WHERE id = 1; INSERT INTO t VALUES (9, 'new')")

    assert "repaired public.t" in copy.once()
    copy.assert_equal()
    copy.assert_same_schema()


def test_a_constraint_of_the_targets_own_stops_the_copy_and_loses_nothing(copy):
    copy.source("CREATE TABLE t (id int PRIMARY KEY)")
    copy.once()
    copy.target("ALTER TABLE t ADD CONSTRAINT mine CHECK (id < 5)")
    copy.source("INSERT INTO t VALUES (1), (7)")

    assert '"mine"' in copy.run("copy", status=2).stderr
    assert copy.target("TABLE t") == []

    copy.target("ALTER TABLE t DROP CONSTRAINT mine")
    copy.once()
    copy.assert_equal()


@pytest.mark.parametrize("loss", ["pg_drop_replication_slot(%s)",
                                  "pg_replication_slot_advance(%s, pg_current_wal_flush_lsn())"])
def test_changes_that_the_slot_has_lost(copy, loss):
    copy.source(VISITS)
    copy.once()
    copy.source("DELETE FROM visits WHERE day < 3; ALTER TABLE marks RENAME TO renamed;"
                "ALTER TABLE visits ADD v int DEFAULT 1")
    copy.source(f"SELECT {loss}", *copy.slots())

    assert "may have missed changes" in copy.run("verify", status=2).stderr
    assert "every table will be compared" in copy.once()

    copy.assert_equal()
    copy.assert_same_schema()


def test_an_extensions_tables_are_left_to_it(copy):
    copy.source("CREATE EXTENSION hstore; CREATE TABLE own (id int PRIMARY KEY);"
                "ALTER EXTENSION hstore ADD TABLE own")

    assert "public.own: it belongs to an extension" in copy.once()
    copy.source("INSERT INTO own VALUES (1)")
    copy.once()

    assert copy.target.value("SELECT to_regclass('own')") is None
