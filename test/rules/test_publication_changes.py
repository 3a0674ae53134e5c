"""ALTER PUBLICATION and other DDL take effect at their place in the stream."""

import pytest

from harness.brief import brief, refused, with_causes
from harness.live import LiveStream

# Each statement, why it leaves the copy stale, and what inserting the ids 1 and 2 gives after it.
STEPS = [
    ("SELECT", None, [(2,)]),
    ("ALTER PUBLICATION p SET TABLE t (id, a) WHERE (id = 1)", "rule", [(1, "a")]),
    ("ALTER PUBLICATION p SET TABLE t", "rule", [(1, "a", "b"), (2, "a", "b")]),  # lifts both
    ("ALTER PUBLICATION p SET (publish = 'update')", "rule", []),
    ("ALTER PUBLICATION p SET (publish = 'insert')", "rule", [(1, "a", "b"), (2, "a", "b")]),
    ("ALTER TABLE t DROP a", "column", [(1, "b"), (2, "b")]),
    ("ALTER PUBLICATION p DROP TABLE t", "rule", []),
    ("ALTER PUBLICATION p ADD TABLES IN SCHEMA public", "rule", [(1, "b"), (2, "b")]),
    ("ALTER TABLE t ADD c int DEFAULT 7", "default", [(1, "b", 7), (2, "b", 7)]),
    ("ALTER PUBLICATION p SET TABLE t (c) WHERE (id = 2)", "rule", [(7,)]),
    ("SAVEPOINT s; ALTER PUBLICATION p SET TABLE t; INSERT INTO t VALUES (9); ROLLBACK TO s",
     None, [(7,)]),
    ("ALTER TABLE t ALTER b DROP DEFAULT, ALTER b TYPE int USING 5, ALTER b SET DEFAULT 5; "
     "ALTER PUBLICATION p SET TABLE t (b) WHERE (id = 1)", "rewrite", [(5,)]),
    ("DROP TABLE t; CREATE TABLE t (id int)", "drop", []),
]


@pytest.fixture
def slot(db):
    db("""CREATE TABLE t (id int, a text DEFAULT 'a', b text DEFAULT 'b');
          CREATE PUBLICATION p FOR TABLE t (id) WHERE (id = 2)""")
    return db.slot()


@pytest.mark.parametrize("script", [
    "{}; INSERT INTO t VALUES (1), (2);",
    "{}; COMMIT; BEGIN; INSERT INTO t VALUES (1), (2); COMMIT; BEGIN;",
], ids=["one transaction", "many transactions"])
def test_each_change_follows_the_definition_of_its_moment(db, slot, script):
    steps = "".join(script.format(sql) for sql, _, _ in STEPS)
    db(f"BEGIN; {steps} COMMIT")
    expected = []
    for _, cause, rows in STEPS:
        expected += [("stale", "t", cause)] if cause else []
        expected += [("insert", "t", *row) for row in rows]
    assert with_causes(slot.read(publications="p")) == expected


def test_a_running_stream_follows_renames_and_redefinitions(db, slot):
    with LiveStream(slot, publications="p") as stream:
        for ddl, stale, name, row in [
                ("SELECT", [], "public.t", {"id": 2}),
                ("ALTER TABLE t RENAME id TO n", ["public.t"], "public.t", {"n": 2}),
                ("ALTER PUBLICATION p SET TABLE t (a)", ["public.t"], "public.t", {"a": "a"}),
                ("ALTER TABLE t RENAME TO u", ["public.t", "public.u"], "public.u", {"a": "a"}),
                ("ALTER SCHEMA public RENAME TO moved", ["public.u", "moved.u"], "moved.u",
                 {"a": "a"})]:
            db(ddl)
            db(f"INSERT INTO {name} VALUES (2)")
            if stale:
                assert [(event["op"], f"{event['schema']}.{event['table']}")
                        for event in stream.transaction()] == [("stale", each) for each in stale]
            [event] = stream.transaction()
            assert (f"{event['schema']}.{event['table']}", event["new"]) == (name, row)


def test_changes_from_before_the_publication_give_one_warning(db, slot):
    db("INSERT INTO t VALUES (1)")
    db("CREATE TABLE other AS SELECT 1")
    db("CREATE PUBLICATION late FOR TABLE t (id)")
    db("INSERT INTO t VALUES (2)")
    assert brief(slot.read(publications="late, late", actions="insert")) == [
        ("stale", "t"), ("insert", "t", 2)]
    [warning] = db.take_warnings()
    assert '"late"' in warning


@pytest.mark.parametrize("loss", ["DROP PUBLICATION p", "ALTER PUBLICATION p RENAME TO q"])
def test_a_lost_publication_makes_its_tables_stale_until_it_is_back(db, slot, loss):
    with LiveStream(slot, publications="p") as stream:
        db(loss)
        assert brief(stream.transaction()) == [("stale", "t")]
        db("INSERT INTO t VALUES (2)")
        db("CREATE PUBLICATION p FOR TABLE t (id)")
        db("INSERT INTO t VALUES (3)")
        assert brief(stream.transaction()) == [("stale", "t")]  # it has missed a row
        assert brief(stream.transaction()) == [("insert", "t", 3)]
    assert brief(slot.read(publications="p")) == [("stale", "t")] * 2 + [("insert", "t", 3)]


def test_a_publication_lost_in_the_middle_of_a_transaction(db, slot):
    db("""INSERT INTO t VALUES (2); DROP PUBLICATION p; INSERT INTO t VALUES (2);
          CREATE PUBLICATION p FOR TABLE t (id); INSERT INTO t VALUES (3)""")
    assert brief(slot.read(publications="p")) == [
        ("insert", "t", 2), ("stale", "t"), ("stale", "t"), ("insert", "t", 3)]


def test_only_streamed_names_are_reported_stale(db):
    db("""CREATE TABLE root (id int) PARTITION BY LIST (id);
          CREATE TABLE leaf PARTITION OF root DEFAULT; CREATE TABLE hidden (id int)""")
    create = "CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root)"
    db(create)
    slot = db.slot()
    db("DROP PUBLICATION p")
    db(create)
    lost_and_back = [("stale", "root", "rule")] * 2
    assert with_causes(slot.peek(publications="p", exclude_tables="hidden")) == lost_and_back
    assert with_causes(slot.peek(publications="p", tables="leaf")) == lost_and_back


def test_a_loss_is_reported_to_a_writer_that_overlaps_it(db, slot):
    writer = db.session()
    writer("BEGIN; INSERT INTO t VALUES (2)")
    db("ALTER PUBLICATION p RENAME TO q")
    writer("INSERT INTO t VALUES (2); COMMIT")
    db("ALTER PUBLICATION q RENAME TO p")
    db("INSERT INTO t VALUES (2)")
    events = brief(slot.read(publications="p"))
    assert events[0] == ("stale", "t") and events[-1] == ("insert", "t", 2)


def test_column_lists_that_disagree_for_a_while_reject_only_those_changes(db, slot):
    db("CREATE PUBLICATION q FOR TABLE t (id, a); INSERT INTO t VALUES (1)")
    db("ALTER PUBLICATION q SET TABLE t (id); INSERT INTO t VALUES (2)")
    with refused("0A000", "column lists", "on-error=skip"):
        slot.read(publications="p, q")
    assert brief(slot.read(publications="p, q", on_error="skip")) == [
        ("stale", "t"), ("skipped", "t", "0A000"), ("stale", "t"), ("insert", "t", 2)]


def test_a_partition_is_covered_while_it_is_attached(db):
    db("""CREATE TABLE root (id int) PARTITION BY LIST (id);
          CREATE TABLE middle (id int) PARTITION BY LIST (id);
          CREATE TABLE leaf PARTITION OF middle DEFAULT;
          CREATE PUBLICATION p FOR TABLE root WITH (publish_via_partition_root)""")
    slot = db.slot()
    for number, ddl in enumerate([
            "SELECT", "ALTER TABLE root ATTACH PARTITION middle DEFAULT",
            "ALTER TABLE root RENAME TO top",
            "ALTER PUBLICATION p SET (publish_via_partition_root = false)",
            "ALTER TABLE top DETACH PARTITION middle"]):
        db(ddl)
        db("INSERT INTO leaf VALUES (%s)", number)
    assert with_causes(slot.read(publications="p")) == [
        ("stale", "root", "partition"), ("insert", "root", 1),
        ("stale", "root", "rename"), ("stale", "top", "rename"), ("insert", "top", 2),
        ("stale", "top", "rule"), ("stale", "leaf", "rule"), ("insert", "leaf", 3),
        ("stale", "leaf", "partition")]


def test_a_leaf_follows_an_ancestor_into_and_out_of_a_schema(db):
    db("""CREATE SCHEMA s; CREATE TABLE root (id int) PARTITION BY LIST (id);
          CREATE TABLE leaf PARTITION OF root DEFAULT; CREATE PUBLICATION p FOR TABLES IN SCHEMA s
       """)
    slot = db.slot()
    db("""INSERT INTO leaf VALUES (1); ALTER TABLE root SET SCHEMA s; INSERT INTO leaf VALUES (2);
          ALTER TABLE s.root SET SCHEMA public; INSERT INTO leaf VALUES (3)""")
    assert brief(slot.read(publications="p")) == [
        ("stale", "leaf"), ("insert", "leaf", 2), ("stale", "leaf")]


def test_rewriting_a_table_sends_no_rows(db, slot):
    db("INSERT INTO t VALUES (2)")
    db("VACUUM FULL t")
    db("ALTER TABLE t ADD c float8 DEFAULT random()")
    assert with_causes(slot.peek()) == [("insert", "t", 2, "a", "b"), ("stale", "t", "rewrite")]


def test_an_old_row_has_the_default_of_a_column_added_after_it(db):
    db("""CREATE TABLE t (id int); INSERT INTO t VALUES (1); ALTER TABLE t ADD a int DEFAULT 7;
          ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION p FOR TABLE t WHERE (a = 7)""")
    slot = db.slot()
    db("DELETE FROM t")
    assert brief(slot.read(publications="p")) == [("delete", "t", 1, 7)]


def test_a_stream_does_not_wait_for_a_locked_table(db, slot):
    db("INSERT INTO t VALUES (2)")
    db.session()("BEGIN; LOCK t")
    db("SET lock_timeout = '10s'")
    assert brief(slot.read(publications="p", tables="t")) == [("insert", "t", 2)]


def test_a_transaction_open_across_an_alter_is_judged_as_of_each_change(db):
    db("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t WHERE (id < 10)")
    slot, older = db.slot(), db.session()
    older("BEGIN; INSERT INTO t VALUES (1), (11)")
    db("ALTER PUBLICATION p SET TABLE t WHERE (id > 10)")
    db("INSERT INTO t VALUES (2), (12)")
    older("INSERT INTO t VALUES (3), (13); COMMIT")
    db("INSERT INTO t VALUES (4), (14)")
    assert [event.get("cause") or event["new"]["id"] for event in slot.read(publications="p")] == [
        "rule", 12, 1, "overlap", 13, 14]
