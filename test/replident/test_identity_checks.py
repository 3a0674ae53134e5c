"""An UPDATE or DELETE that the WAL cannot identify is rejected, and nothing is lost."""

import re

import pytest

from harness.brief import brief, refused

WITHOUT_IDENTITY = {
    "no primary key": "CREATE TABLE t (id int UNIQUE NOT NULL, v text)",
    "deferrable": "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text)",
    "NOTHING": """CREATE TABLE t (id int PRIMARY KEY, v text);
                  ALTER TABLE t REPLICA IDENTITY NOTHING""",
    "dropped": """CREATE TABLE t (id int PRIMARY KEY, v text); CREATE UNIQUE INDEX i ON t (id);
                  ALTER TABLE t REPLICA IDENTITY USING INDEX i; DROP INDEX i""",
}
CURES = {
    "primary key": ("ALTER TABLE t ADD PRIMARY KEY (id)", "key"),
    "index": ("CREATE UNIQUE INDEX i ON t (id); ALTER TABLE t REPLICA IDENTITY USING INDEX i",
              "key"),
    "full": ("ALTER TABLE t REPLICA IDENTITY FULL", "old"),
}


@pytest.mark.parametrize("reason", WITHOUT_IDENTITY)
def test_a_table_without_identity_rejects_updates_and_deletes(db, reason):
    db(WITHOUT_IDENTITY[reason])
    slot = db.slot()
    for sql in ["INSERT INTO t VALUES (1, 'a')", "UPDATE t SET v = 'b'", "DELETE FROM t"]:
        db(sql)
    with refused("55000", 'UPDATE on table "public.t"', reason, "REPLICA IDENTITY", "on-error"):
        slot.read()
    with refused("55000", "DELETE"):
        slot.read(actions="delete")
    assert brief(slot.peek(actions="insert")) == [("insert", "t", 1, "a")]

    insert, *skipped = slot.read(on_error="skip")
    assert "key" not in insert
    assert skipped == [{"op": "skipped", "schema": "public", "table": "t", "action": action,
                        "sqlstate": "55000"} for action in ("update", "delete")]


@pytest.mark.parametrize("cure", CURES)
def test_each_cure_works_from_its_place_in_the_stream(db, cure):
    sql, identifier = CURES[cure]
    db("CREATE TABLE t (id int NOT NULL); INSERT INTO t VALUES (1)")
    slot = db.slot()
    db(f"UPDATE t SET id = 2; {sql}; UPDATE t SET id = 3; DELETE FROM t")
    skipped, update, delete = slot.read(on_error="skip")
    assert skipped["op"] == "skipped"
    assert update == {"op": "update", "schema": "public", "table": "t", identifier: {"id": 2},
                      "new": {"id": 3}}
    assert delete == {"op": "delete", "schema": "public", "table": "t", identifier: {"id": 3}}


def test_the_error_gives_the_position_and_sql_that_runs_but_no_value(db):
    db('CREATE TABLE "Odd Name" (v text); INSERT INTO "Odd Name" VALUES (\'secret\')')
    slot = db.slot()
    xid = db.value('UPDATE "Odd Name" SET v = v RETURNING xmin::text')
    error = slot.recvlogical().stderr.decode()
    assert re.search(rf"at [0-9A-F]+/[0-9A-F]+, in transaction {xid}\b", error)
    assert "secret" not in error

    db(re.search("ALTER TABLE .*?;", error).group())
    db('DELETE FROM "Odd Name"')
    assert [event["op"] for event in slot.read(on_error="skip")] == ["skipped", "delete"]


def test_named_tables_are_warned_of_at_start(db):
    db("CREATE TABLE t (id int); CREATE PUBLICATION p FOR TABLE t")
    slot = db.slot()
    for options, warned_of in [({"tables": "t"}, ["UPDATE or DELETE"]),
                               ({"publications": "p", "actions": "delete"}, ["DELETE"]),
                               ({"tables": "t", "actions": "insert, truncate"}, []),
                               ({"tables": "t", "exclude_tables": "t"}, []), ({}, [])]:
        assert slot.read(**options) == []
        assert re.findall('deliver (.*) on table "public.t"',
                          "".join(db.take_warnings())) == warned_of


def test_warnings_at_start_do_not_flood_the_log(db):
    db(";".join(f"CREATE TABLE t{number} (id int)" for number in range(25)))
    db.slot().read(tables="public.*")
    warnings = db.take_warnings()
    assert len(warnings) == 21 and "5 more" in warnings[-1]


def test_the_key_is_the_primary_key_where_the_identity_covers_it(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL, b int);
          CREATE UNIQUE INDEX wide ON t (a, id); CREATE UNIQUE INDEX other ON t (a) INCLUDE (b);
          INSERT INTO t VALUES (1, 2, 3)""")
    slot = db.slot()
    for identity in ["DEFAULT", "USING INDEX wide", "USING INDEX other", "FULL"]:
        db(f"ALTER TABLE t REPLICA IDENTITY {identity}; UPDATE t SET b = b")
    assert [(event["key"], event.get("old")) for event in slot.read()] == [
        ({"id": 1}, None), ({"id": 1}, None), ({"a": 2}, None),
        ({"id": 1}, {"id": 1, "a": 2, "b": 3})]


def test_a_deferrable_primary_key_is_no_key_under_full(db):
    db("""CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text);
          ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'a'), (2, 'b')""")
    slot = db.slot()
    db("UPDATE t SET id = id + 1")
    assert slot.read() == [{"op": "update", "schema": "public", "table": "t",
                            "old": {"id": id, "v": v}, "new": {"id": id + 1, "v": v}}
                           for id, v in [(1, "a"), (2, "b")]]


def test_each_leaf_is_checked_itself(db):
    db("""CREATE TABLE root (id int) PARTITION BY LIST (id); ALTER TABLE root REPLICA IDENTITY FULL;
          CREATE TABLE good PARTITION OF root (PRIMARY KEY (id)) FOR VALUES IN (1);
          CREATE TABLE bad PARTITION OF root DEFAULT; INSERT INTO root VALUES (1), (2)""")
    slot = db.slot()
    db("DELETE FROM root")
    with refused("55000", '"public.bad"', "ALTER TABLE public.bad"):
        slot.read(tables="root")
    assert brief(slot.read(tables="root", on_error="skip")) == [
        ("delete", "root", 1), ("skipped", "root", "55000")]


def test_a_key_that_is_unique_only_in_its_leaf_is_no_key_under_the_root(db):
    db("""CREATE TABLE root (id int, part int) PARTITION BY LIST (part);
          CREATE TABLE leaf PARTITION OF root (PRIMARY KEY (id)) DEFAULT""")
    slot = db.slot()
    db("INSERT INTO root VALUES (1, 1); DELETE FROM root")
    insert, skipped = slot.peek(tables="root", on_error="skip")
    assert "key" not in insert and skipped["sqlstate"] == "55000"
    assert [event["key"] for event in slot.peek(tables="leaf")] == [{"id": 1}] * 2
