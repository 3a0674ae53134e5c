"""pg_repack and pg_partman, run for real, leave a copy exact or told."""

import sqlite3
import subprocess

import pytest

from harness.brief import brief
from harness.live import LiveStream
from harness.migrated_copy import MigratedCopies, comparable
from harness.server import MAJOR, wait_until

with_and_without_schemas = pytest.mark.parametrize("include_schema", ["off", "on"])


def create_extension(db, name, clause=""):
    if not db("SELECT 1 FROM pg_available_extensions WHERE name = %s", name):
        pytest.skip(f"{name} is not installed for PostgreSQL {MAJOR}")
    db(f"CREATE EXTENSION {name} {clause}")


@pytest.fixture
def repackable(db):
    """The index on gate() lets a test hold a repack between its copy and its swap.

    A publication FOR ALL TABLES would make the server refuse pg_repack's own UPDATEs.
    """
    create_extension(db, "pg_repack")
    db("""CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
          BEGIN
              IF current_setting('application_name') = 'pg_repack' THEN
                  PERFORM pg_advisory_xact_lock_shared(1);
              END IF;
              RETURN $1;
          END $$;
          CREATE TABLE t (id int PRIMARY KEY, note text, secret text);
          CREATE INDEX ON t (gate(id));
          INSERT INTO t SELECT n, md5(n::text), 'hidden' FROM generate_series(1, 20) n;
          CREATE TABLE other (id int PRIMARY KEY);
          CREATE VIEW v AS SELECT id, note FROM t WHERE id % 2 = 1;
          CREATE PUBLICATION p FOR TABLES IN SCHEMA public""")


def repack_under_writes(db):
    """Writes to t while it is being repacked and afterwards, and then to the other table."""
    file = db.value("SELECT pg_relation_filenode('t')")
    db("SELECT pg_advisory_lock(1)")
    with subprocess.Popen([db.server.bindir / "pg_repack", "-h", db.server.folder,
                           "-p", str(db.server.port), "-U", "postgres", "-d", db.name,
                           "-t", "t"]) as repack:
        try:
            wait_until(lambda: repack.poll() is not None or db(
                "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"), "the copy")
            db("""UPDATE t SET note = 'during' WHERE id = 1; DELETE FROM t WHERE id = 3;
                  INSERT INTO t VALUES (21, 'during', 'hidden')""")
            assert db.value("SELECT pg_relation_filenode('t')") == file
        finally:
            db("SELECT pg_advisory_unlock(1)")
    assert repack.returncode == 0 and db.value("SELECT pg_relation_filenode('t')") != file
    db("UPDATE t SET note = 'after' WHERE id = 5")
    db("INSERT INTO other VALUES (1)")


@with_and_without_schemas
def test_a_repack_shows_only_the_applications_writes(db, repackable, include_schema):
    shown = "SELECT id, note FROM t"
    rules = [({}, "TABLE t"), ({"tables": "t"}, "TABLE t"), ({"tables": "*.*"}, "TABLE t"),
             ({"publications": "p"}, "TABLE t"), ({"row_filter": "id > 0"}, "TABLE t"),
             ({"views": "v"}, "TABLE v"), ({"query": shown}, shown),
             ({"masks": "*.id = value; t.note = value"}, shown)]
    before = [db.result(select) for _, select in rules]
    slot = db.slot()
    repack_under_writes(db)

    for (rule, select), rows in zip(rules, before):
        events = [event for event in slot.peek(**rule, include_schema=include_schema)
                  if event["table"] != "other"]
        assert [short[:3] for short in brief(events)] == [
            ("update", "t", 1), ("delete", "t", 3), ("insert", "t", 21), ("update", "t", 5)], rule
        name, copies = ("public", "t", events[0].get("view")), MigratedCopies()
        copies.load(name, rows)
        copies.apply(events)
        assert copies.wrong({name: db.result(select)}) == [], rule


@with_and_without_schemas
@pytest.mark.parametrize("excluded", ["t", "t, repack.*"])
def test_nothing_of_an_excluded_table_shows_in_its_repack(db, repackable, excluded, include_schema):
    options = {"exclude_tables": excluded, "include_schema": include_schema}
    late = db.slot()
    with LiveStream(db.slot(), **options) as connected:
        repack_under_writes(db)
        assert brief(connected.transaction()) == [("insert", "other", 1)]
    assert brief(late.read(**options)) == [("insert", "other", 1)]
    assert db.take_warnings() == []


def test_a_repack_shows_in_no_other_format(db, repackable):
    slot = db.slot()
    repack_under_writes(db)
    for options in {"proto_version": 1, "publication_names": "p"}, {"format-version": 2}:
        sent = b"".join(slot.messages("peek_binary", options))
        assert b"during" in sent and b"repack" not in sent
        assert b"hidden" not in b"".join(
            slot.messages("peek_binary", {**options, "exclude-tables": "t"}))
    assert db.take_warnings() == []


# Rules that stream the leaves under their own names, and rules that stream them as one table.
BY_LEAF = [{}, {"publications": "by_leaf"}]
BY_ROOT = [{"tables": "parent"}, {"query": "TABLE parent"}, {"publications": "by_root"}]
PARENT = ("public", "parent", None)


@pytest.fixture
def managed(db):
    """Partitions of ten ids each, of which pg_partman keeps two ahead of the newest row."""
    db("CREATE SCHEMA partman")
    create_extension(db, "pg_partman", "SCHEMA partman")
    version = db.value("SELECT extversion FROM pg_extension WHERE extname = 'pg_partman'")
    kind = "native" if version.startswith("4.") else "range"
    db("""CREATE TABLE parent (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
          SELECT partman.create_parent('public.parent', 'id', p_type => %s, p_interval => '10',
                                       p_premake => 2);
          CREATE PUBLICATION by_leaf FOR TABLE parent;
          CREATE PUBLICATION by_root FOR TABLE parent WITH (publish_via_partition_root);
          INSERT INTO parent SELECT n, 'old' FROM generate_series(1, 25) n""", kind)


def leaves(db):
    return db.column("SELECT relid::text FROM pg_partition_tree('parent') WHERE isleaf")


def results(db, rule):
    return {("public", table, None): db.result(f"TABLE {table}")
            for table in (["parent"] if rule in BY_ROOT else leaves(db))}


def follow(db, statements, include_schema):
    """Runs the statements, and yields each rule with its copies of the partitioned table."""
    before = [(rule, results(db, rule)) for rule in BY_LEAF + BY_ROOT]
    slot = db.slot()
    for statement in statements:
        db(statement)
    for rule, loaded in before:
        copies = MigratedCopies(with_schemas=include_schema == "on")
        for name, rows in loaded.items():
            copies.load(name, rows)
        copies.apply(event for event in slot.peek(**rule, include_schema=include_schema)
                     if event["schema"] != "partman" or event["op"] == "stale")
        yield rule, copies


def outside(rows, predicate):
    """The rows that are left in a copy, here in SQLite, once a predicate's are deleted."""
    copy = sqlite3.connect(":memory:")
    copy.execute("CREATE TABLE copy (id, note)")
    copy.executemany("INSERT INTO copy VALUES (:id, :note)", rows)
    copy.execute(f"DELETE FROM copy WHERE {predicate}")
    return [{"id": id, "note": note} for id, note in copy.execute("SELECT * FROM copy")]


@with_and_without_schemas
@pytest.mark.parametrize("maintenance", [
    "SELECT partman.run_maintenance()", "CALL partman.run_maintenance_proc()"])
def test_making_partitions_ahead_gives_no_stale(db, managed, maintenance, include_schema):
    count = len(leaves(db))
    statements = [maintenance, "INSERT INTO parent VALUES (35), (45)",
                  maintenance, "UPDATE parent SET id = id + 60 WHERE id = 1"]
    for rule, copies in follow(db, statements, include_schema):
        assert copies.told == {}, rule
        assert copies.wrong(results(db, rule)) == [], rule
    assert len(leaves(db)) == count + 4 and db("TABLE parent_default") == []


@with_and_without_schemas
@pytest.mark.parametrize("keep_table", [False, True], ids=["drop", "detach"])
def test_retention_says_which_rows_are_gone(db, managed, keep_table, include_schema):
    db("UPDATE partman.part_config SET retention = '5', retention_keep_table = %s", keep_table)
    for rule, copies in follow(db, ["SELECT partman.run_maintenance()"], include_schema):
        left = db.result("TABLE parent")
        assert 0 < len(left) < 25
        if rule in BY_ROOT:
            where = " OR ".join(event["where"] for event in copies.told.pop(PARENT))
            assert comparable(outside(copies.rows[PARENT], where)) == comparable(left), rule
            assert copies.told == {}
            continue
        expected = results(db, rule)
        assert not copies.told.keys() & expected.keys(), rule
        if keep_table and rule == {}:  # the detached tables are still streamed, and unchanged
            assert copies.told == {}
            expected = {name: db.result(f"TABLE {name[1]}") for name in copies.rows}
        assert copies.wrong(expected) == [], rule


@with_and_without_schemas
@pytest.mark.parametrize("move", ["SELECT partman.partition_data_id('public.parent', 5)",
                                  "CALL partman.partition_data_proc('public.parent', p_wait => 0)"])
def test_moving_rows_out_of_the_default_partition(db, managed, move, include_schema):
    db("INSERT INTO parent VALUES (101, 'stray'), (105, 'stray'), (205, 'stray')")
    for rule, copies in follow(db, [move], include_schema):
        assert db("TABLE parent_default") == [] and len(db("TABLE parent")) == 28
        assert copies.told == {}, rule
        assert copies.wrong(results(db, rule)) == [], rule
