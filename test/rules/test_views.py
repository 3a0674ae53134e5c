"""Views as rules: they are read as of each change, and many can share a table."""

import random

import psycopg2
import pytest

from harness.replica import Replica, canonical


@pytest.fixture
def slot(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, a text DEFAULT 'a', b text DEFAULT 'b');
          CREATE TABLE u (LIKE t INCLUDING ALL);
          CREATE SCHEMA feeds;
          CREATE VIEW feeds.keep AS SELECT id FROM u;
          CREATE VIEW feeds.v AS SELECT id, a FROM t""")
    return db.slot()


def brief(events):
    return [(event["view"], event.get("new", event["op"])) for event in events if "view" in event]


def test_a_redefinition_takes_effect_at_its_place(db, slot):
    db("INSERT INTO t VALUES (1)")
    db("""BEGIN;
          INSERT INTO t VALUES (2);
          CREATE OR REPLACE VIEW feeds.v AS SELECT id, b AS a FROM t WHERE id <> 3;
          INSERT INTO t VALUES (3), (4);
          SAVEPOINT s; DROP VIEW feeds.v; ROLLBACK TO s;
          ALTER VIEW feeds.v RENAME a TO c;
          INSERT INTO t VALUES (5);
          COMMIT""")
    db("DROP VIEW feeds.v; CREATE VIEW feeds.v AS SELECT id FROM t; INSERT INTO t VALUES (6)")
    assert [new for _, new in brief(slot.read(views="feeds.v"))] == [
        {"id": 1, "a": "a"}, {"id": 2, "a": "a"}, "stale", {"id": 4, "a": "b"},
        "stale", {"id": 5, "c": "b"}, "stale", {"id": 6}]


def test_changes_from_before_a_view_existed_give_one_warning(db, slot):
    db("INSERT INTO t VALUES (1)")
    db("ALTER TABLE t ADD c int; INSERT INTO t VALUES (2)")
    db("CREATE VIEW late AS SELECT id FROM t")
    db("INSERT INTO t VALUES (3)")
    assert brief(slot.read(views="late")) == [("public.late", "stale"), ("public.late", {"id": 3})]
    [warning] = db.take_warnings()
    assert "public.late does not exist" in warning


@pytest.mark.parametrize("ddl, repair, reason", [
    ("DROP VIEW feeds.v", "CREATE VIEW feeds.v AS SELECT id, a FROM t", "dropped"),
    ("ALTER VIEW feeds.v SET SCHEMA public", "ALTER VIEW v SET SCHEMA feeds", "renamed"),
    ("ALTER SCHEMA feeds RENAME TO away", "ALTER SCHEMA away RENAME TO feeds", "renamed"),
    ("CREATE OR REPLACE VIEW feeds.v AS SELECT id, a FROM t WHERE random() < 2", None, "random()"),
    ("CREATE OR REPLACE VIEW feeds.v AS SELECT id, t.a FROM t JOIN u USING (id)", None, "a join"),
    ("CREATE OR REPLACE VIEW feeds.v AS SELECT id, ''::text a FROM feeds.keep", None, "unusable"),
], ids=["dropped", "moved", "schema renamed", "volatile", "join", "on a view"])
@pytest.mark.parametrize("views", ["feeds.v", "feeds.*"])
def test_a_lost_view_is_stale_and_silent_until_it_is_valid(db, slot, views, ddl, repair, reason):
    for sql in ("INSERT INTO t VALUES (1)", ddl, "INSERT INTO t VALUES (2)",
                repair or "CREATE OR REPLACE VIEW feeds.v AS SELECT id, a FROM t",
                "INSERT INTO t VALUES (3)"):
        db(sql)
    first, lost, back, last = [event for event in slot.read(views=views) if event["table"] == "t"]
    assert (first["key"], last["key"]) == ({"id": 1}, {"id": 3})
    for stale in lost, back:
        assert (stale["op"], stale["view"], stale["cause"]) == ("stale", "feeds.v", "rule")
    assert reason in lost["reason"]


def test_a_view_that_turns_to_another_table_or_loses_its_own_is_stale(db, slot):
    db("CREATE OR REPLACE VIEW feeds.v AS SELECT id, a FROM u")
    db("DROP VIEW feeds.keep; CREATE VIEW feeds.keep AS TABLE t; DROP TABLE u CASCADE")
    assert sorted((event["view"], event["table"], event["cause"])
                  for event in slot.read(views="feeds.*")) == [
        ("feeds.keep", "t", "rule"), ("feeds.keep", "u", "drop"),
        ("feeds.v", "t", "rule"), ("feeds.v", "u", "drop"), ("feeds.v", "u", "rule")]


def test_a_lost_publication_makes_stale_what_views_and_queries_read(db, slot):
    db("""CREATE TABLE root (id int) PARTITION BY LIST (id);
          CREATE TABLE leaf PARTITION OF root DEFAULT;
          CREATE VIEW feeds.part AS TABLE leaf""")
    create = "CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root)"
    for sql in create, "DROP PUBLICATION p", create:
        db(sql)
    for rule, stale in [({"views": "feeds.v, feeds.part"}, {"t": "feeds.v", "root": "feeds.part"}),
                        ({"query": "TABLE u"}, {"u": None}),
                        ({"query": "TABLE leaf"}, {"root": None})]:
        events = slot.peek(publications="p", **rule)
        assert {event["op"] for event in events} == {"stale"}
        assert {event["table"]: event.get("view") for event in events} == stale


def test_a_view_follows_renamed_tables_and_columns(db, slot):
    db("""ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME TO w;
          ALTER TABLE u RENAME TO t; INSERT INTO w VALUES (1); INSERT INTO t VALUES (2)""")
    *told, event = slot.read(views="feeds.v")
    assert [(stale["table"], stale["cause"]) for stale in told] == [
        ("t", "rename"), ("w", "rename")]
    assert (event["table"], [event["new"]]) == ("w", db.result("TABLE feeds.v"))


def test_overlapping_transactions_decode_the_same_wherever_reading_resumes(db, slot):
    rng = random.Random(3)
    resumed = db.slot()
    writers = [db.session() for _ in range(3)]
    for writer in writers:
        writer("BEGIN")
    piecemeal = []
    for step in range(150):
        writer, choice = rng.choice(writers), rng.random()
        if choice < 0.55:
            writer(f"INSERT INTO t VALUES ({step})")
            continue
        if choice < 0.75:
            writer("COMMIT; BEGIN")
        elif choice < 0.8:
            db("DROP VIEW IF EXISTS feeds.v")
        else:
            db(f"CREATE OR REPLACE VIEW feeds.v AS SELECT id, '{step}'::text AS a FROM t")
        piecemeal += resumed.read(views="feeds.*")
    at_once = slot.read(views="feeds.*")
    assert len({event["new"]["a"] for event in at_once if "new" in event}) > 5
    assert at_once == piecemeal


def test_a_definition_that_is_stored_out_of_line_reaches_a_walsender(db, slot):
    listed = db.value("SELECT string_agg(quote_literal(md5(n::text)), ', ') "
                      "FROM generate_series(1, 999) n")
    db(f"CREATE OR REPLACE VIEW feeds.v AS SELECT id, a FROM t WHERE a IN ({listed})")
    db("INSERT INTO t VALUES (1, md5('7')), (2, 'x')")
    assert slot.recvlogical(views="feeds.v").stdout.count(b'"insert"') == 1


def test_only_json_carries_several_views_on_a_table(db, slot):
    db("CREATE VIEW feeds.w AS TABLE t")
    with pytest.raises(psycopg2.errors.FeatureNotSupported, match="more than one view"):
        slot.messages("peek_binary", {"views": "feeds.*", "proto_version": 1})


# Equal values that differ in their bytes, or in type, must hash alike.
LOOKUPS = {
    "int": (["1", "2", "-1", "0"], ["x = 1", "2::bigint = x", "x = -1::smallint", "x IN (1, 1, 0)",
                                    "x = ANY ('{2,NULL,9999999999}'::bigint[])", "x = NULL",
                                    "x <> ALL ('{1}')", "x = ALL ('{}')", "x = 1 OR x = 2",
                                    "x = 1 AND x = 2", "x IN (1, 2) AND id = 3", "x = 1.0"]),
    "numeric": (["1.0", "1.00", "2", "'NaN'"], ["x = 1", "x IN (2.000, 'NaN')", "x = 3"]),
    "float4": (["'-0'", "0", "0.5", "'NaN'"], ["x = 0", "x = 0.5::float8", "x = 'NaN'"]),
    "citext": (["'a'", "'A'", "'b'"], ["x = 'a'", "x IN ('B', 'c')", "x::text = 'A'"]),
    "char(3)": (["'a'", "'b '"], ["x = 'a '", "x IN ('b', 'c')", "x::text = 'a'"]),
    "varchar": (["'a'", "'b'", "repeat('c', 9000)"],
                ["x = 'a'", "x IN ('a', 'b')", "x = repeat('c', 9000)", "x = 'b'::name"]),
    "kind": (["'a'", "'b'"], ["x = 'a'", "x IN ('a', 'b')", "x = 'b'"]),
    "small": (["1", "2"], ["x = 1", "x IN (2, 3)", "x IS NULL"]),
    "interval": (["'1 day'", "'24 hours'", "'1 hour'"], ["x = '1 day'", "x = '60 min'"]),
    "int[]": (["'{1}'", "'{}'"], ["x = '{1}'", "x = '{}'", "1 = ANY (x)"]),
}


def test_views_that_are_found_by_look_up_get_exactly_their_rows(db):
    db("""CREATE EXTENSION citext; CREATE TYPE kind AS ENUM ('a', 'b'); CREATE DOMAIN small AS int;
          CREATE SCHEMA feeds""")
    views = {}
    for table, (type, (_, filters)) in enumerate(LOOKUPS.items()):
        db(f"CREATE TABLE t{table} (id int, x {type}); ALTER TABLE t{table} REPLICA IDENTITY FULL")
        for where in filters:
            view = f"feeds.v{len(views)}"
            views[view] = (type, where)
            db(f"CREATE VIEW {view} AS SELECT id FROM t{table} WHERE {where}")
    slot = db.slot()
    rng = random.Random(1)
    replica = Replica()
    for _ in range(4):
        for table, (values, _) in enumerate(LOOKUPS.values()):
            for value in values + ["NULL"]:
                db(f"""UPDATE t{table} SET x = {value} WHERE id = {rng.randrange(6)};
                       DELETE FROM t{table} WHERE id = {rng.randrange(20)};
                       INSERT INTO t{table} VALUES ({rng.randrange(6)}, {value})""")
        replica.apply(slot.read(views="feeds.*"))
        for view, what in views.items():
            assert canonical(replica.rows(view)) == canonical(db.result(f"TABLE {view}")), what


def test_a_row_is_judged_only_by_the_views_that_its_value_leads_to(db):
    db("CREATE TABLE t (id int PRIMARY KEY); CREATE SCHEMA feeds")
    # Each filter would raise on the next view's row.
    db(";".join(f"CREATE VIEW feeds.v{n} AS SELECT id FROM t WHERE 1 / (id - {n} - 1) < 0 "
                f"AND id {f'= {n}' if n % 2 else f'IN ({n}, -5)'}" for n in range(300)))
    slot = db.slot()
    db("INSERT INTO t SELECT generate_series(0, 299)")
    assert brief(slot.read(views="feeds.*")) == [(f"feeds.v{n}", {"id": n}) for n in range(300)]


def test_a_view_dropped_by_a_transaction_older_than_it_is_stale(db, slot):
    older = db.session()
    older("BEGIN; INSERT INTO u VALUES (1)")
    db("CREATE VIEW feeds.young AS SELECT id FROM t WHERE id = 2")
    db("INSERT INTO t VALUES (2)")
    older("DROP VIEW feeds.young; COMMIT")
    assert [what for view, what in brief(slot.read(views="feeds.*")) if view == "feeds.young"] == [
        "stale", {"id": 2}, "stale"]
