"""Filters, masks, routes and upserts, alike through query, views and row-filter."""

import psycopg2
import pytest

from harness.replica import Replica


@pytest.fixture(params=["query", "views", "row_filter"])
def rule(request, db):
    """Makes the options that stream the given columns and rows of table t."""
    def make(where="true", columns="*"):
        select = f"SELECT {columns} FROM t"
        if request.param == "query":
            return {"query": f"{select} WHERE {where}"}
        if request.param == "views":
            db(f"CREATE VIEW v AS {select} WHERE {where}")
            return {"views": "v"}
        return {"row_filter": where, **({"tables": "t"} if columns == "*" else {"query": select})}
    return make


def brief(events, *fields):
    return [tuple(event.get(field) for field in ("op", *fields)) for event in events]


def stop(slot, **options):
    with pytest.raises(psycopg2.Error) as raised:
        slot.read(**options)
    return raised.value.diag


def test_a_filter_outside_the_identity_needs_upsert_or_full(db, rule):
    writes = """INSERT INTO t VALUES (1, 1), (2, 1), (3, 2); DELETE FROM t WHERE id = 1;
                UPDATE t SET tenant = 3 - tenant"""
    db("CREATE TABLE t (id int PRIMARY KEY, tenant int)")
    options = rule("tenant = 1")
    slot = db.slot()
    db(writes)

    error = stop(slot, **options)
    assert error.sqlstate == "42P10" and '"tenant"' in error.message_primary
    assert "ALTER TABLE" in error.message_hint
    assert "will be unable to deliver" in db.take_warnings()[0]
    assert brief(slot.read(upsert=True, **options), "key")[2:] == [
        ("delete", {"id": 1}), ("delete", {"id": 2}), ("upsert", {"id": 3})]

    db("ALTER TABLE t REPLICA IDENTITY FULL; TRUNCATE t;" + writes)
    replica = Replica()
    replica.apply(slot.read(**options))
    name = "public.v" if "views" in options else "public.t"
    assert replica.rows(name) == [{"id": 3, "tenant": 1}]
    assert db.take_warnings() == []


def test_a_column_can_be_hidden_under_full(db, rule):
    db("CREATE TABLE t (id int, a int, secret text); ALTER TABLE t REPLICA IDENTITY FULL")
    options = rule(columns="id, a")
    db("INSERT INTO t VALUES (1, 1, 'x')")
    slot = db.slot()
    db("UPDATE t SET a = 2; UPDATE t SET secret = 'y'")
    changed = ("update", {"id": 1, "a": 1}, {"id": 1, "a": 2}, None)
    assert brief(slot.peek(**options), "old", "new", "key") == [
        changed, ("update", changed[2], changed[2], None)]
    assert brief(slot.peek(skip_unchanged=True, **options), "old", "new", "key") == [changed]


def test_skip_unchanged_keeps_what_a_copy_could_tell_apart(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, n numeric, a text, hidden int);
          INSERT INTO t VALUES (1, 1.0, 'a', 0)""")
    slot = db.slot()
    db("""UPDATE t SET hidden = 1; ALTER TABLE t REPLICA IDENTITY FULL;
          UPDATE t SET a = 'A'; UPDATE t SET n = 1.00;
          UPDATE t SET a = NULL; UPDATE t SET a = NULL""")
    events = slot.read(query="SELECT id, n::text, upper(a) FROM t", skip_unchanged=True)
    assert [tuple(event["new"].values()) for event in events] == [
        (1, "1.0", "A"), (1, "1.00", "A"), (1, "1.00", None)]


TOASTED = """CREATE TABLE t (id int, tenant int, n int, body text, PRIMARY KEY (id, tenant));
             ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
             INSERT INTO t VALUES (1, 2, 0, repeat('x', 9000))"""


def test_a_row_cannot_move_in_without_its_toast_value(db, rule):
    db(TOASTED)
    options = rule("tenant = 1")
    slot = db.slot()
    db("UPDATE t SET tenant = 1")
    error = stop(slot, **options)
    assert error.sqlstate == "55000" and '"body"' in error.message_primary
    assert brief(slot.read(upsert=True, **options), "unchanged") == [("upsert", ["body"])]

    db("ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET tenant = 2; UPDATE t SET tenant = 1")
    assert brief(slot.read(**options), "new") == [
        ("delete", None), ("insert", *db.result("TABLE t"))]


def test_an_untouched_toast_value_is_listed_as_unchanged(db, rule):
    db(TOASTED)
    options = rule("tenant = 2", "id, tenant, n, body, md5(body) || id AS mask")
    slot = db.slot()
    db("UPDATE t SET n = 1")
    assert brief(slot.read(**options), "new", "unchanged") == [
        ("update", {"id": 1, "tenant": 2, "n": 1}, ["body", "mask"])]

    db("UPDATE t SET id = 2")
    assert stop(slot, **options).sqlstate == "55000"


def test_a_masked_key_is_no_key(db):
    db("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.slot()
    db("INSERT INTO t VALUES (1); DELETE FROM t")
    assert brief(slot.read(query="SELECT id + 0 AS id FROM t", on_error="skip"),
                 "key", "sqlstate") == [("insert", None, None), ("skipped", None, "42P10")]


def test_a_deferrable_key_under_full_is_no_key(db, rule):
    db("""CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, a text);
          ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'a'), (2, 'b')""")
    options = rule("id < 9")
    slot = db.slot()
    db("UPDATE t SET id = id + 1")
    assert brief(slot.read(**options), "key", "old") == [
        ("update", None, {"id": 1, "a": "a"}), ("update", None, {"id": 2, "a": "b"})]


def test_an_old_row_has_the_default_of_a_column_added_later(db, rule):
    db("""CREATE TABLE t (id int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1);
          ALTER TABLE t ADD tenant int DEFAULT 7""")
    options = rule("tenant = 7")
    slot = db.slot()
    db("DELETE FROM t")
    assert brief(slot.read(**options), "old") == [("delete", {"id": 1, "tenant": 7})]


PARTITIONED = """CREATE TABLE t (id int PRIMARY KEY, tenant int) PARTITION BY RANGE (id);
                 CREATE TABLE middle PARTITION OF t DEFAULT PARTITION BY RANGE (id);
                 CREATE TABLE leaf (tenant int, id int NOT NULL);
                 ALTER TABLE middle ATTACH PARTITION leaf DEFAULT"""


def test_leaves_go_by_the_roots_name_and_truncating_one_is_stale(db, rule):
    db(PARTITIONED)
    options = rule("id > 1")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 9), (2, 0); TRUNCATE leaf; TRUNCATE t")
    db("ALTER TABLE t DETACH PARTITION middle; INSERT INTO leaf VALUES (3, 3)")
    assert brief(slot.read(**options), "table", "new") == [
        ("insert", "t", {"id": 2, "tenant": 0}), ("stale", "t", None), ("truncate", "t", None),
        ("stale", "t", None)]  # the stream cannot know that the detached leaf is still empty


def test_full_on_the_root_does_not_reach_its_leaves(db, rule):
    db(PARTITIONED + "; ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 1)")
    options = rule("tenant = 1")
    slot = db.slot()
    db("DELETE FROM t")
    error = stop(slot, **options)
    assert error.sqlstate == "42P10" and "public.leaf" in error.message_primary


def test_a_key_that_is_unique_only_in_its_leaf_is_no_key(db):
    db("""CREATE TABLE t (id int, region int) PARTITION BY LIST (region);
          CREATE TABLE leaf PARTITION OF t (PRIMARY KEY (id)) DEFAULT""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 1); DELETE FROM t")
    assert brief(slot.peek(query="TABLE t", on_error="skip"), "key") == [
        ("insert", None), ("skipped", None)]
    assert brief(slot.peek(query="TABLE leaf"), "key") == [
        ("insert", {"id": 1}), ("delete", {"id": 1})]


def test_children_count_unless_only_is_written(db):
    db("""CREATE TABLE t (id int, a text); CREATE TABLE child (own text, a text, id int);
          ALTER TABLE child INHERIT t;
          CREATE VIEW whole AS TABLE t; CREATE VIEW alone AS TABLE ONLY t""")
    slot = db.slot()
    db("""INSERT INTO t VALUES (1, 'a'); INSERT INTO child VALUES ('hidden', 'b', 2);
          ALTER TABLE child NO INHERIT t; INSERT INTO child VALUES ('', '', 3);
          ALTER TABLE child INHERIT t""")
    both = [("insert", "t", {"id": 1, "a": "a"}), ("insert", "child", {"id": 2, "a": "b"}),
            ("stale", "child", None), ("stale", "child", None)]  # it leaves, and comes back
    for options, expected in [({"query": "TABLE t"}, both), ({"views": "whole"}, both),
                              ({"query": "TABLE ONLY t"}, both[:1]),
                              ({"views": "alone"}, both[:1])]:
        assert brief(slot.peek(**options), "table", "new") == expected
    assert stop(slot, query="TABLE t; TABLE child").sqlstate == "42710"


def test_a_changed_route_is_a_delete_and_an_insert(db):
    db("CREATE TABLE t (id int PRIMARY KEY, tenant text); ALTER TABLE t REPLICA IDENTITY FULL")
    slot = db.slot()
    db("""INSERT INTO t VALUES (1, 'a'); UPDATE t SET id = 2; UPDATE t SET tenant = NULL;
          TRUNCATE t""")
    events = slot.read(query="SELECT id FROM t", route_by="tenant", skip_unchanged=True)
    assert [(event["op"], event.get("route", "none")) for event in events] == [
        ("insert", "a"), ("update", "a"), ("delete", "a"), ("insert", None), ("truncate", "none")]

    db("ALTER TABLE t REPLICA IDENTITY DEFAULT; INSERT INTO t VALUES (1, 'a'); DELETE FROM t")
    assert stop(slot, route_by="tenant", upsert=True).sqlstate == "42P10"


def test_a_table_without_the_rules_column_never_sends_more(db):
    db("CREATE TABLE t (id int, tenant int)")
    slot = db.slot()
    db("CREATE TABLE bare (id int); INSERT INTO bare VALUES (1)")
    db("ALTER TABLE t DROP tenant; INSERT INTO t VALUES (2); ALTER TABLE t ADD tenant int")
    db("INSERT INTO t VALUES (3, 7)")
    for options in {"row_filter": "tenant = 7"}, {"route_by": "tenant"}:
        assert "public.bare" in stop(slot, on_error="skip", **options).message_primary
    db("DROP TABLE bare")
    for options in {"row_filter": "tenant = 7"}, {"route_by": "tenant"}:
        assert stop(slot, **options).sqlstate == "42703"
        assert brief(slot.peek(on_error="skip", **options), "table") == [
            ("skipped", "bare"), ("stale", "t"), ("skipped", "t"), ("stale", "t"), ("insert", "t"),
            ("stale", "bare")]


def test_each_kind_of_rule_only_narrows(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, a int, unpublished int);
          CREATE TABLE u (id int PRIMARY KEY);
          CREATE PUBLICATION p FOR TABLE t (id, a) WHERE (id % 2 = 0), u;
          CREATE VIEW v AS SELECT id FROM t WHERE id % 3 = 0""")
    slot = db.slot()
    db("INSERT INTO t SELECT generate_series(1, 60); INSERT INTO u VALUES (30); DELETE FROM t")
    written = ([("insert", "t", id) for id in range(1, 61)] + [("insert", "u", 30)]
               + [("delete", "t", id) for id in range(1, 61)])
    kinds = [({"publications": "p"}, lambda op, table, id: id % 2 == 0),
             ({"views": "v"}, lambda op, table, id: table == "t" and id % 3 == 0),
             ({"row_filter": "id % 5 = 0"}, lambda op, table, id: id % 5 == 0),
             ({"tables": "t"}, lambda op, table, id: table == "t"),
             ({"exclude_tables": "t"}, lambda op, table, id: table != "t"),
             ({"actions": "insert"}, lambda op, table, id: op == "insert")]
    for subset in range(2 ** len(kinds)):
        chosen = [kind for bit, kind in enumerate(kinds) if subset >> bit & 1]
        options = {name: value for option, _ in chosen for name, value in option.items()}
        assert [(event["op"], event["table"], event["key"]["id"])
                for event in slot.peek(**options)] == [
            change for change in written if all(admits(*change) for _, admits in chosen)], options

    assert slot.peek(publications="p", query="TABLE t")[0]["new"] == {"id": 2, "a": None}
    assert slot.peek(publications="p", query="SELECT id FROM t WHERE unpublished IS NULL",
                     actions="insert")[0]["new"] == {"id": 2}
    for options in {"query": "SELECT id, unpublished + 1 FROM t"}, {"route_by": "unpublished"}:
        error = stop(slot, publications="p", tables="t", **options)
        assert "not published" in error.message_primary
