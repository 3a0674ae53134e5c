"""What a resync delivers, for each kind of table and rule."""

import pytest

from harness.replica import Replica, canonical
from harness.resync import held_resync, resync
from harness.soak import SOAK
from harness.writers import Writers

PLAIN = "CREATE TABLE t (id int PRIMARY KEY, tenant int, note text);"
PARTITIONED = """
    CREATE TABLE t (id int PRIMARY KEY, tenant int, note text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (50);
    CREATE TABLE high PARTITION OF t FOR VALUES FROM (50) TO (MAXVALUE) PARTITION BY RANGE (id);
    CREATE TABLE odd (note text, gone int, tenant int, id int NOT NULL);
    ALTER TABLE odd DROP gone;
    ALTER TABLE high ATTACH PARTITION odd DEFAULT;
    ALTER TABLE low REPLICA IDENTITY FULL; ALTER TABLE odd REPLICA IDENTITY FULL;"""
FULL = "ALTER TABLE t REPLICA IDENTITY FULL;"
FILL = "INSERT INTO t SELECT i, i % 3, 'note ' || i FROM generate_series(0, 99) i;"
QUERY = "SELECT id, md5(note) AS digest, note FROM t WHERE tenant = 1"


@pytest.fixture(autouse=True)
def extension(db):
    db("CREATE EXTENSION filterdecode")


def resynced(events):
    """A copy made from the resync's truncates on; what came before is overwritten."""
    replica = Replica()
    replica.apply(events[[event.get("resync") for event in events].index(True):])
    return replica


def assert_equal(db, replica, name, query):
    assert name not in replica.told
    assert canonical(replica.rows(name)) == canonical(db.result(query)) != []


def ops(events):
    return [(event["op"], event["table"]) for event in events]


def test_one_transaction_of_marked_events(db):
    db(PLAIN + "INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')")
    slot = db.slot()
    assert resync(slot, "t", "t") == 2
    begin, *events, commit = slot.events(query="SELECT id FROM t WHERE tenant = 1")
    table = {"schema": "public", "table": "t", "resync": True}
    assert events == [{"op": "truncate", **table},
                      {"op": "insert", **table, "key": {"id": 1}, "new": {"id": 1}}]
    assert (begin["op"], commit["op"]) == ("begin", "commit")


@pytest.mark.parametrize("table", [PLAIN + FULL, PARTITIONED], ids=["plain", "partitioned"])
def test_rule_changes_under_concurrent_writers(db, table):
    db(table + FILL + "CREATE VIEW v AS SELECT id, note FROM t WHERE tenant = 0")
    slot = db.slot()
    corrections = 0
    for turn in range(1, 4 * SOAK + 1):
        with Writers(db, ids=120) as writers:
            db(f"CREATE OR REPLACE VIEW v AS SELECT id, note FROM t WHERE tenant <> {turn % 3}")
            writers.wait_for_commits(5)
            if turn % 2:
                with held_resync(slot, "t"):
                    writers.wait_for_commits(40)
            else:
                resync(slot, "t")
            writers.wait_for_commits(10)
        events = slot.read(views="v")
        corrections += sum(event["op"] == "delete" and "resync" in event for event in events)
        assert_equal(db, resynced(events), "public.v", "TABLE v")
    assert corrections > 0


def test_a_writer_older_than_the_publications_change(db):
    db(PLAIN + "CREATE PUBLICATION p")
    slot = db.slot()
    writer = db.session()
    writer("BEGIN; INSERT INTO t VALUES (1, 1, 'early')")
    db("ALTER PUBLICATION p ADD TABLE t")
    with held_resync(slot, "t"):
        writer("COMMIT")
    assert resynced(slot.read(publications="p")).rows("public.t") == [
        {"id": 1, "tenant": 1, "note": "early"}]


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_inside_a_transaction_with_the_rules_change_and_writes(db, isolation):
    db(PLAIN + FULL + FILL + "CREATE VIEW v AS SELECT id FROM t WHERE tenant = 0")
    slot = db.slot()
    db(f"BEGIN ISOLATION LEVEL {isolation}; DELETE FROM t WHERE id = 1")
    db.session()("INSERT INTO t VALUES (200, 1)")
    db("CREATE OR REPLACE VIEW v AS SELECT id FROM t WHERE tenant = 1")
    resync(slot, "t")
    resync(slot, "t")
    db("DELETE FROM t WHERE id = 4; COMMIT")
    assert_equal(db, resynced(slot.read(views="v")), "public.v", "TABLE v")


def test_corrections_on_a_vacuumed_table_and_keys_that_swap(db):
    db(PLAIN + "INSERT INTO t SELECT i, 1, 'note ' || i FROM generate_series(1, 1000) i")
    db("VACUUM t")
    slot = db.slot()
    with held_resync(slot, "t") as writer:
        writer("UPDATE t SET id = 0 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 900;"
               "UPDATE t SET id = 900 WHERE id = 0; DELETE FROM t WHERE id = 500")
    events = slot.read()
    assert_equal(db, resynced(events), "public.t", "TABLE t")
    assert [event["key"]["id"] for event in events if event["op"] == "delete" and "resync" in event
            ] == [1, 500, 900]


@pytest.mark.parametrize("options", [
    {"query": "TABLE t"}, {"tables": "t"}, {"publications": "p"}], ids=lambda o: next(iter(o)))
def test_partitions_under_the_roots_name(db, options):
    db(PARTITIONED + FILL + "CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root)")
    slot = db.slot()
    assert resync(slot, "odd", "t") == 100
    events = slot.read(**options)
    assert ops(events) == [("truncate", "t")] + [("insert", "t")] * 100
    assert_equal(db, resynced(events), "public.t", "TABLE t")

    for part in ("low", "high", "odd"):
        resync(slot, part)
        assert ops(slot.read(**options)) == [("stale", "t")]


def test_partitions_under_other_names(db):
    db(PARTITIONED + FILL)
    slot = db.slot()
    resync(slot, "t")
    replica = resynced(slot.peek())
    assert_equal(db, replica, "public.low", "TABLE low")
    assert_equal(db, replica, "public.odd", "TABLE odd")
    assert_equal(db, resynced(slot.read(query="TABLE high")), "public.high", "TABLE high")


def test_attach_and_detach(db):
    db(PARTITIONED + FILL)
    slot = db.slot()
    for change in ("DETACH PARTITION low", "ATTACH PARTITION low FOR VALUES FROM (0) TO (50)"):
        db(f"ALTER TABLE t {change}")
        resync(slot, "t")
        assert_equal(db, resynced(slot.read(query=QUERY)), "public.t", QUERY)


def test_a_leaf_whose_rule_is_bad_is_reported_after_the_roots_truncate(db):
    db(PARTITIONED + "INSERT INTO t VALUES (1, 1); CREATE SCHEMA s; CREATE VIEW s.a AS TABLE t")
    slot = db.slot()
    db("CREATE VIEW s.b AS TABLE low")
    resync(slot, "t")
    db("DROP VIEW s.b")
    slot.messages("get", {"views": "s.*", "format-version": 2, "on-error": "skip"})
    assert any("skipped INSERT" in warning and 'streamed as "public.t"' in warning
               for warning in db.take_warnings())


def test_inheritance(db):
    db(PLAIN + FILL + """CREATE TABLE child (extra int) INHERITS (t);
        CREATE TEMP TABLE passing () INHERITS (t);
        INSERT INTO child VALUES (1, 1, 'child', 5), (2, 2, 'other', 6)""")
    slot = db.slot()
    assert resync(slot, "t") == 102
    assert {event["table"] for event in slot.peek(query="TABLE ONLY t")} == {"t"}
    replica = resynced(slot.read(query=QUERY))
    assert_equal(db, replica, "public.t", QUERY.replace("FROM t", "FROM ONLY t"))
    assert_equal(db, replica, "public.child", QUERY.replace("FROM t", "FROM child"))


def test_rows_of_every_size(db):
    db(PLAIN + FULL + """ALTER TABLE t ADD packed text, ALTER note SET STORAGE EXTERNAL;
        INSERT INTO t SELECT n, 1, repeat('x', n), repeat('y', 100 * (n % 9000))
        FROM unnest('{0,100,2100,7800,8000,8200,70000,17000000,17000001}'::int[]) n;
        INSERT INTO t SELECT n, 1, repeat('z', n) FROM generate_series(7801, 7999, 3) n""")
    query = "SELECT id, md5(note) AS note, md5(packed) AS packed FROM t"
    slot = db.slot()
    with held_resync(slot, "t") as writer:
        writer("UPDATE t SET id = -id WHERE id IN (8200, 70000); DELETE FROM t WHERE id = 8000")
    assert_equal(db, resynced(slot.read(query=query)), "public.t", query)


def test_added_dropped_and_generated_columns(db):
    db(PLAIN + FILL + """ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * id) STORED,
            ADD gone text, ALTER gone SET STORAGE EXTERNAL, ALTER note SET STORAGE EXTERNAL;
        UPDATE t SET gone = repeat('g', 9000) WHERE id < 10;
        UPDATE t SET note = repeat('n', 9000) WHERE id % 7 = 0;
        ALTER TABLE t DROP gone, ADD later text DEFAULT 'default'""")
    slot = db.slot()
    resync(slot, "t")
    assert_equal(db, resynced(slot.read(query="TABLE t")), "public.t", "TABLE t")


def test_keyless_tables(db):
    db("CREATE TABLE t (id int, tenant int, note text);" + FILL + FILL)
    slot = db.slot()
    remove_one = "DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t WHERE tenant = 1)"
    with held_resync(slot, "t") as writer:
        writer(FILL)
    assert_equal(db, resynced(slot.read(query=QUERY)), "public.t", QUERY)

    with held_resync(slot, "t") as writer:
        writer(remove_one)
    assert resynced(slot.read(query=QUERY, on_error="skip")).told == {"public.t"}

    db(FULL)
    with held_resync(slot, "t") as writer:
        writer(remove_one)
    assert_equal(db, resynced(slot.read(query=QUERY)), "public.t", QUERY)


def test_views_and_routes(db):
    db(PLAIN + FULL + FILL + """CREATE VIEW one AS SELECT id FROM t WHERE tenant = 1;
        CREATE VIEW two AS SELECT id, note FROM t WHERE tenant = 2""")
    slot = db.slot()
    with held_resync(slot, "t") as writer:
        writer("UPDATE t SET tenant = nullif(id % 4, 3) WHERE id < 30")
    replica = resynced(slot.peek(views="one, two"))
    assert_equal(db, replica, "public.one", "TABLE one")
    assert_equal(db, replica, "public.two", "TABLE two")
    routed = resynced(slot.read(route_by="tenant", query="SELECT id FROM t"))
    assert sorted((row["id"], route) for route, row in routed.routed_rows("public.t")) == db(
        "SELECT id, tenant FROM t ORDER BY id")


@pytest.mark.parametrize("options", [
    {"actions": "insert,update,delete"}, {"actions": "truncate,delete"}, {"publications": "p"}])
def test_rules_that_cannot_refill_give_only_stale(db, options):
    db(PLAIN + FILL + "CREATE PUBLICATION p FOR TABLE t WITH (publish = 'insert')")
    slot = db.slot()
    resync(slot, "t")
    assert ops(slot.read(**options)) == [("stale", "t")]


def test_wal2json_formats(db):
    db(PLAIN + "INSERT INTO t VALUES (1, 1, 'a')")
    slot = db.slot()
    resync(slot, "t")
    assert slot.messages("peek", {"format-version": 1}) == ['{"change":[]}']
    assert "is stale" in db.take_warnings()[0]
    assert [line[11] for line in slot.messages("get", {"format-version": 2})] == list("BTIC")


def test_a_table_outside_the_rules_gives_nothing(db):
    db(PLAIN + FILL + "CREATE TABLE other (id int PRIMARY KEY)")
    slot = db.slot()
    resync(slot, "t")
    assert slot.events(tables="other") == []


def test_progress_counts_across_partitions(db):
    db("""CREATE TABLE t (id int) PARTITION BY RANGE (id);
        CREATE TABLE a PARTITION OF t FOR VALUES FROM (0) TO (200000);
        CREATE TABLE b PARTITION OF t DEFAULT; INSERT INTO t SELECT generate_series(1, 312500)""")
    resync(db.slot(), "t")
    assert db.connection.notices == [
        'NOTICE:  resync has read 250000 rows (80%), and is at table "public.b"\n']
