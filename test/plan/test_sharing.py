"""Leaves of one layout share their compiled rules, and nothing else of each other's."""

import pytest

from harness.brief import brief, refused
from harness.replica import Replica, canonical
from harness.saboteur import install_saboteur
from harness.work import catalog_reads

MEGABYTE = 2 ** 20


def partition(db, count):
    db("CREATE TABLE t (id int, tenant int) PARTITION BY LIST (id)")
    db(";".join(f"CREATE TABLE t{n} PARTITION OF t FOR VALUES IN ({n})" for n in range(count)))


def growth_over_leaves(db, slot, leaves, **options):
    """How much more memory the decoder holds after a row of each leaf than after the first."""
    db("INSERT INTO t VALUES (0, 1); INSERT INTO probe VALUES (0)")
    db("INSERT INTO t SELECT generate_series(1, %s), 1; INSERT INTO probe VALUES (0)", leaves - 1)
    events = slot.read(actions="insert", **options)
    first, last = [event["new"]["used"] for event in events if event["table"] == "probe"]
    assert len(events) == leaves + 2
    return last - first


def test_many_views_on_many_partitions(db):
    install_saboteur(db)
    partition(db, 50)
    db("""CREATE SCHEMA f; CREATE TABLE probe (id int);
          CREATE VIEW f.probe AS SELECT memory_in_use(id) AS used FROM probe""")
    db(";".join(f"CREATE VIEW f.v{n} AS SELECT id FROM t WHERE tenant = {n}" for n in range(300)))

    assert growth_over_leaves(db, db.slot(), 50, views="f.*") < 50 * 300 * 300


@pytest.mark.parametrize("narrowing", [{}, {"tables": "t, probe"}, {"publications": "p"}],
                         ids=["own names", "root's name", "published"])
def test_a_long_list_on_many_partitions(db, narrowing):
    install_saboteur(db)
    partition(db, 50)
    db("""CREATE TABLE probe (id int, tenant int DEFAULT 1); CREATE PUBLICATION p FOR ALL TABLES;
          CREATE VIEW used AS SELECT memory_in_use(id) AS used FROM probe""")
    rule = {"views": "used", "query": "TABLE t"} if "tables" in narrowing else {
        "query": "SELECT memory_in_use(id) AS used FROM probe; TABLE t"}
    listed = ", ".join(map(str, range(10_000)))

    assert growth_over_leaves(db, db.slot(), 50, row_filter=f"tenant IN ({listed})",
                              **rule, **narrowing) < 2 * MEGABYTE


def test_leaves_that_differ_share_nothing_wrong(db):
    db("""CREATE TABLE t (id int NOT NULL, k int NOT NULL, v text) PARTITION BY LIST (k);
          CREATE TABLE a PARTITION OF t FOR VALUES IN (1);
          CREATE TABLE twin PARTITION OF t FOR VALUES IN (2);
          CREATE TABLE shuffled (v text, gone int, k int NOT NULL, id int NOT NULL);
          ALTER TABLE shuffled DROP gone; ALTER TABLE t ATTACH PARTITION shuffled FOR VALUES IN (3);
          CREATE TABLE keyless PARTITION OF t FOR VALUES IN (4);
          ALTER TABLE a REPLICA IDENTITY FULL; ALTER TABLE twin REPLICA IDENTITY FULL;
          ALTER TABLE shuffled REPLICA IDENTITY FULL;
          CREATE VIEW odd AS SELECT id, k, upper(v) FROM t WHERE id % 2 = 1;
          CREATE VIEW one_leaf AS SELECT id FROM twin; CREATE VIEW whole AS TABLE t""")
    slot = db.slot()
    db("INSERT INTO t SELECT i, k, 'v' || i FROM generate_series(1, 3) i, generate_series(1, 4) k")
    db("UPDATE t SET id = id + 1 WHERE k < 4")
    replica = Replica()
    replica.apply(slot.read(views="public.*"))
    for view in "public.odd", "public.one_leaf", "public.whole":
        assert canonical(replica.rows(view)) == canonical(db.result(f"TABLE {view}"))

    db("DELETE FROM t")
    with refused("55000", '"public.keyless"', "ALTER TABLE public.keyless"):
        slot.read(views="public.*")


def test_each_leaf_keeps_its_own_name_and_publication(db):
    partition(db, 3)
    db("CREATE PUBLICATION p FOR TABLE t0 WHERE (tenant = 1), t1 WHERE (tenant = 2), t2 (id)")
    slot = db.slot()
    db("INSERT INTO t SELECT id, t FROM generate_series(0, 2) id, generate_series(1, 2) t")

    assert brief(slot.peek(row_filter="tenant = 2")) == [
        ("insert", f"t{n}", n, 2) for n in range(3)]
    assert sorted(brief(slot.peek(publications="p"))) == [
        ("insert", "t0", 0, 1), ("insert", "t1", 1, 2), ("insert", "t2", 2), ("insert", "t2", 2)]


@pytest.mark.parametrize("reader", ["stream", "snapshot"])
def test_many_filters_on_one_large_value_keep_few_copies_of_it(db, reader):
    install_saboteur(db)
    db("CREATE EXTENSION filterdecode; CREATE TABLE t (id int, doc jsonb); CREATE SCHEMA f")
    db(";".join(f"CREATE VIEW f.v{n} AS SELECT id FROM t WHERE doc->>'tenant' = '{n}'"
                for n in range(100)))
    db(";".join(f"CREATE VIEW f.{name} AS SELECT memory_in_use(id) AS used FROM t"
                for name in ("a_first", "z_last")))
    slot = db.slot()
    db("INSERT INTO t VALUES (0, jsonb_build_object('tenant', 7, 'pad', repeat('x', %s)))",
       MEGABYTE)

    first, match, last = slot.read(views="f.*") if reader == "stream" else db.column(
        "SELECT event::jsonb FROM filterdecode.snapshot('views', 'f.*') event")
    assert match["view"] == "f.v7"
    assert last["new"]["used"] - first["new"]["used"] < 3 * MEGABYTE


@pytest.mark.parametrize("rule", [{"tables": "t1"}, {"query": "TABLE t1"}, {"views": "v"},
                                  {"publications": "p", "row_filter": "id > 0"}], ids=str)
def test_a_start_costs_nothing_for_tables_that_the_rule_does_not_name(db, rule):
    db("""CREATE TABLE t1 (id int PRIMARY KEY); CREATE VIEW v AS TABLE t1;
          CREATE PUBLICATION p FOR TABLE t1""")

    def poll():
        slot = db.slot()
        slot.read(**rule)
        return catalog_reads(db, lambda: slot.read(**rule))

    few = poll()
    db(";".join(f"CREATE TABLE other{n} (id int)" for n in range(500)))
    assert poll() < few + 250
