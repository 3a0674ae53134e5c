"""What publications stream, alone and together."""

import pytest

from harness.brief import brief, refused
from harness.server import MAJOR

TREE = """
    CREATE TABLE root (id int, region text, secret text, PRIMARY KEY (id, region))
        PARTITION BY LIST (region);
    CREATE TABLE us (secret text, gone int, region text NOT NULL, id int NOT NULL);
    ALTER TABLE us DROP gone;
    ALTER TABLE root ATTACH PARTITION us FOR VALUES IN ('US');
    CREATE TABLE rest PARTITION OF root DEFAULT PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF rest FOR VALUES FROM (MINVALUE) TO (100);
    CREATE TABLE high PARTITION OF rest DEFAULT
"""
VIA_ROOT = "WITH (publish_via_partition_root)"


def test_rows_that_move_in_and_out_become_inserts_and_deletes(db):
    db("""CREATE TABLE orders (id int, region text, amount int, card text,
                               PRIMARY KEY (id, region));
          CREATE PUBLICATION us FOR TABLE orders (amount, id, region) WHERE (region = 'US')""")
    slot = db.slot()
    db("""INSERT INTO orders VALUES (1, 'US', 10, 'secret'), (2, 'EU', 20, 'secret');
          UPDATE orders SET amount = amount + 1;
          UPDATE orders SET region = CASE region WHEN 'US' THEN 'EU' ELSE 'US' END;
          UPDATE orders SET id = id + 10; DELETE FROM orders""")
    start = '{"op":"%s","schema":"public","table":"orders","key":{"id":%d,"region":"US"}'
    assert slot.messages("get", {"publications": "us"})[1:-1] == [
        start % ("insert", 1) + ',"new":{"id":1,"region":"US","amount":10}}',
        start % ("update", 1) + ',"new":{"id":1,"region":"US","amount":11}}',
        start % ("delete", 1) + "}",
        start % ("insert", 2) + ',"new":{"id":2,"region":"US","amount":21}}',
        start % ("update", 2) + ',"new":{"id":12,"region":"US","amount":21}}',
        start % ("delete", 12) + "}"]


def test_filters_are_ored_for_each_operation(db):
    db("""CREATE TABLE t (id int PRIMARY KEY);
          CREATE PUBLICATION small FOR TABLE t WHERE (id < 2);
          CREATE PUBLICATION big FOR TABLE t WHERE (id > 2) WITH (publish = 'insert');
          CREATE PUBLICATION deletes FOR TABLE t WITH (publish = 'delete')""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1), (2), (3); UPDATE t SET id = id; DELETE FROM t")
    assert brief(slot.read(publications="small, big, deletes")) == [
        ("insert", "t", 1), ("insert", "t", 3), ("update", "t", 1),
        ("delete", "t", 1), ("delete", "t", 2), ("delete", "t", 3)]


def test_a_rewritten_update_is_not_tested_against_publish_again(db):
    db("""CREATE TABLE t (id int PRIMARY KEY);
          CREATE PUBLICATION p FOR TABLE t WHERE (id > 0) WITH (publish = 'update')""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1), (-2); UPDATE t SET id = -id; DELETE FROM t; TRUNCATE t")
    assert brief(slot.read(publications="p")) == [("delete", "t", 1), ("insert", "t", 2)]


def test_an_insert_only_publication_may_filter_any_column_of_a_keyless_table(db):
    db("""CREATE TABLE t (id int, kind text);
          CREATE PUBLICATION p FOR TABLE t (id) WHERE (kind = 'a') WITH (publish = 'insert')""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL); UPDATE t SET kind = 'a'")
    assert slot.read(publications="p") == [
        {"op": "insert", "schema": "public", "table": "t", "new": {"id": 1}}]
    assert db.take_warnings() == []


def test_column_lists_must_agree(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, a int);
          CREATE PUBLICATION narrow FOR TABLE t (id); CREATE PUBLICATION whole FOR TABLE t;
          CREATE PUBLICATION listed FOR TABLE t (a, id)""")
    slot = db.slot()
    with refused("0A000", '"narrow"', '"whole"', '"public.t"'):
        slot.read(publications="narrow, whole")
    db("INSERT INTO t VALUES (1, 2)")
    assert brief(slot.read(publications="listed, whole")) == [("insert", "t", 1, 2)]


def test_all_tables_and_schemas_cover_tables_created_later(db):
    db("""CREATE SCHEMA s; CREATE PUBLICATION everything FOR ALL TABLES;
          CREATE PUBLICATION in_s FOR TABLES IN SCHEMA s""")
    slot = db.slot()
    db("""CREATE TABLE a AS SELECT 1 id; CREATE TABLE s.b AS SELECT 2 id;
          CREATE UNLOGGED TABLE s.unlogged AS SELECT 3; CREATE TEMP TABLE temporary AS SELECT 4;
          CREATE MATERIALIZED VIEW s.stored AS SELECT 5; CREATE SEQUENCE s.n; SELECT nextval('s.n');
          ALTER TABLE a SET SCHEMA s; ALTER TABLE s.b SET SCHEMA public;
          INSERT INTO s.a VALUES (6); INSERT INTO b VALUES (7)""")
    everything = [("insert", "a", 1), ("insert", "b", 2),
                  *[("stale", "a")] * 2, *[("stale", "b")] * 2,  # under the old name and the new
                  ("insert", "a", 6), ("insert", "b", 7)]
    assert brief(slot.peek()) == brief(slot.peek(publications="everything")) == everything
    assert brief(slot.peek(publications="in_s")) == [
        ("insert", "b", 2), ("stale", "b"), ("stale", "a"), ("insert", "a", 6)]


def test_a_schema_lifts_the_filter_of_a_table_in_it(db):
    db("""CREATE TABLE t (id int);
          CREATE PUBLICATION p FOR TABLES IN SCHEMA public, TABLE t WHERE (id > 5)""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1)")
    assert brief(slot.read(publications="p")) == [("insert", "t", 1)]


def test_inheritance_children_are_members_in_their_own_right(db):
    db("""CREATE TABLE parent (id int); CREATE TABLE child (extra int) INHERITS (parent);
          CREATE PUBLICATION family FOR TABLE parent WHERE (id > 0);
          CREATE PUBLICATION alone FOR TABLE ONLY parent; CREATE TABLE late () INHERITS (parent)""")
    slot = db.slot()
    db("INSERT INTO child VALUES (1, 2), (0, 0); INSERT INTO late VALUES (3)")
    assert brief(slot.peek(publications="family")) == [("insert", "child", 1, 2)]
    assert slot.peek(publications="alone") == []


def test_partitions_take_the_name_and_layout_of_the_highest_proposal(db):
    db(f"""{TREE}; CREATE PUBLICATION leaves FOR TABLE root, us WHERE (id > 1);
           CREATE PUBLICATION middle FOR TABLE rest (id, region) {VIA_ROOT};
           CREATE PUBLICATION top FOR TABLE root (id, region) WHERE (id < 200) {VIA_ROOT}""")
    slot = db.slot()
    db("INSERT INTO root VALUES (1, 'US', 's'), (2, 'US', 's'), (3, 'EU', 's'), (200, 'EU', 's')")
    assert brief(slot.peek(publications="leaves")) == [
        ("insert", "us", "s", "US", 2), ("insert", "low", 3, "EU", "s"),
        ("insert", "high", 200, "EU", "s")]
    assert brief(slot.peek(publications="leaves, middle")) == [
        ("insert", "us", "s", "US", 2), ("insert", "rest", 3, "EU"), ("insert", "rest", 200, "EU")]
    assert brief(slot.peek(publications="leaves, top, middle")) == [
        ("insert", "root", 1, "US"), ("insert", "root", 2, "US"), ("insert", "root", 3, "EU")]


def test_an_operation_that_only_a_losing_proposal_publishes_keeps_its_filter(db):
    db(f"""{TREE}; CREATE PUBLICATION leaf FOR TABLE us WHERE (id = 2);
           CREATE PUBLICATION top FOR TABLE root WHERE (id = 1)
               WITH (publish = 'insert', publish_via_partition_root)""")
    slot = db.slot()
    db("INSERT INTO root VALUES (1, 'US'), (2, 'US'), (3, 'US'); DELETE FROM root")
    assert brief(slot.read(publications="top, leaf")) == [
        ("insert", "root", 1, "US", None), ("delete", "root", 2, "US")]


def test_truncate_ignores_filters_and_follows_cascades(db):
    db("""CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int REFERENCES a);
          CREATE TABLE hidden (id int REFERENCES a);
          CREATE PUBLICATION p FOR TABLE a WHERE (false), b""")
    slot = db.slot()
    db("TRUNCATE hidden")
    db("TRUNCATE a CASCADE")
    assert [(event["op"], event.get("table")) for event in slot.events(publications="p")] == [
        ("begin", None), ("truncate", "a"), ("truncate", "b"), ("commit", None)]


@pytest.mark.parametrize("rule", [{"publications": "top"}, {"tables": "root"}], ids=str)
def test_truncating_part_of_a_root_makes_its_copy_stale(db, rule):
    db(f"{TREE}; CREATE PUBLICATION top FOR TABLE root {VIA_ROOT}")
    slot = db.slot()
    db("INSERT INTO us VALUES ('s', 'US', 1); TRUNCATE us; TRUNCATE rest; TRUNCATE low, root")
    events = slot.read(**rule)
    assert brief(events) == [("insert", "root", 1, "US", "s"), ("stale", "root"),
                             ("stale", "root"), ("truncate", "root")]
    assert "public.us" in events[1]["reason"]


def test_truncating_a_root_truncates_each_leaf_that_has_its_own_name(db):
    db(f"{TREE}; CREATE PUBLICATION leaves FOR TABLE root")
    slot = db.slot()
    db("TRUNCATE root")
    expected = [("truncate", "high"), ("truncate", "low"), ("truncate", "us")]
    assert sorted(brief(slot.peek(publications="leaves"))) == sorted(brief(slot.peek())) == expected


def test_generated_columns_are_left_out_by_default(db):
    db("""CREATE TABLE t (id int, twice int GENERATED ALWAYS AS (id * 2) STORED);
          CREATE PUBLICATION p FOR TABLE t WHERE (twice > 2)""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1), (2)")
    assert brief(slot.peek(publications="p")) == [("insert", "t", 2)]
    assert brief(slot.peek(tables="t")) == [("insert", "t", 1, 2), ("insert", "t", 2, 4)]


@pytest.mark.skipif(MAJOR < 18, reason="publications have generated columns from 18")
def test_stored_generated_columns_are_sent_on_request(db):
    db("""CREATE TABLE t (id int, stored int GENERATED ALWAYS AS (id * 2) STORED,
                          virtual int GENERATED ALWAYS AS (id * 3) VIRTUAL);
          CREATE PUBLICATION asked FOR TABLE t WHERE (virtual > 3)
              WITH (publish_generated_columns = stored);
          CREATE PUBLICATION listed FOR TABLE t (stored); CREATE PUBLICATION plain FOR TABLE t""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1), (2)")
    assert brief(slot.peek(publications="asked")) == [("insert", "t", 2, 4)]
    assert brief(slot.peek(publications="listed")) == [("insert", "t", 2), ("insert", "t", 4)]
    assert brief(slot.peek()) == [("insert", "t", 1, 2, 3), ("insert", "t", 2, 4, 6)]
    with refused("0A000"):
        slot.peek(publications="asked, plain")


def test_a_filter_that_raises_stops_the_stream_or_is_skipped(db):
    db("CREATE TABLE t (id int); CREATE PUBLICATION p FOR TABLE t WHERE (100 / id > 1)")
    slot = db.slot()
    db("INSERT INTO t VALUES (0); INSERT INTO t VALUES (1)")
    with refused("22012", '"public.t"', "on-error=skip"):
        slot.read(publications="p")
    assert brief(slot.read(publications="p", on_error="skip")) == [
        ("skipped", "t", "22012"), ("insert", "t", 1)]


def test_a_connection_works_after_an_error_and_ddl(db):
    db("CREATE TABLE t (id int); CREATE PUBLICATION p FOR TABLE t WHERE (100 / id > 1)")
    slot = db.slot()
    for round in range(3):
        db("INSERT INTO t VALUES (1), (0)")
        with refused("22012"):
            slot.read(publications="p")
        db(f"""ALTER TABLE t ADD c{round} int; ALTER TABLE t DROP c{round};
               CREATE PUBLICATION other{round} FOR ALL TABLES; CREATE SCHEMA s{round}""")
        assert brief(slot.read()) == [("insert", "t", 1), ("insert", "t", 0)]


def test_table_lists_and_actions_narrow_a_publication_but_never_rename(db):
    db(f"""{TREE}; CREATE TABLE outside (id int);
           CREATE PUBLICATION top FOR TABLE root (id, region) {VIA_ROOT};
           CREATE PUBLICATION leaves FOR TABLE root""")
    slot = db.slot()
    db("""INSERT INTO root VALUES (1, 'US'), (2, 'EU'); INSERT INTO outside VALUES (3);
          DELETE FROM root""")
    assert brief(slot.peek(publications="top", tables="us, outside", actions="insert")) == [
        ("insert", "root", 1, "US")]
    assert brief(slot.peek(publications="leaves", tables="root", exclude_tables="us")) == [
        ("insert", "low", 2, "EU", None), ("delete", "low", 2, "EU")]


@pytest.mark.skipif(MAJOR < 18, reason="before 18 a missing publication is an error")
def test_a_missing_publication_is_warned_of_at_the_first_change_as_by_pgoutput(db):
    db("CREATE TABLE fresh (id int)")
    slots = [db.slot("pgoutput"), db.slot()]
    options = {"proto_version": 1, "publication_names": "absent"}
    slots[1].messages("peek_binary", options)
    assert len(db.take_warnings()) == 1

    db("INSERT INTO fresh VALUES (1), (2)")
    headlines = []
    for slot in slots:
        assert slot.messages("peek_binary", options) == []
        headlines.append([warning.splitlines()[0] for warning in db.take_warnings()])
    assert headlines[1][1:] == headlines[0] != []
