"""filterdecode.check() reports what will be sent and what will fail, with the cheapest fix."""

from collections import namedtuple

import psycopg2
import pytest

from harness.database import option_pairs

Row = namedtuple("Row", "relation view columns row_filter key status problem fix")

KEYED = "CREATE TABLE t (id int PRIMARY KEY, tenant int NOT NULL, maybe int);"
TOASTED = "CREATE TABLE t (id int PRIMARY KEY, tenant int NOT NULL, body text);"
ALTER = "ALTER TABLE public.t REPLICA IDENTITY "
FULL = ALTER + "FULL;"
NEW_INDEX = ("CREATE UNIQUE INDEX IF NOT EXISTS t_replident ON public.t (id, tenant); "
             + ALTER + "USING INDEX t_replident;")


@pytest.fixture(autouse=True)
def extension(db):
    db("CREATE EXTENSION filterdecode")


def check(db, **options):
    return [Row(*row) for row in db("SELECT * FROM filterdecode.check(VARIADIC %s::text[])",
                                    option_pairs(options))]


def apply_fixes(db, **options):
    for row in check(db, **options):
        if row.fix:
            db(row.fix)
    assert {(row.status, row.problem, row.fix) for row in check(db, **options)} == {
        ("ok", None, None)}


def test_it_describes_each_table_leaf_and_view(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
          CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
          CREATE TABLE high PARTITION OF t DEFAULT;
          CREATE VIEW a AS SELECT n + 1 AS next, id AS k FROM t WHERE id > 5;
          CREATE VIEW b AS SELECT id FROM low""")
    assert check(db, views="a, b") == [
        ("public.high", "public.a", ["next", "k"], "(id > 5)", ["k"], "ok", None, None),
        ("public.low", "public.b", ["id"], None, ["id"], "ok", None, None),
        ("public.low", "public.a", ["next", "k"], "(id > 5)", ["k"], "ok", None, None)]
    db("SET filterdecode.tables = low")
    assert db("SELECT relation FROM filterdecode.check()") == [("public.low",)]


def test_filters_are_listed_by_action_where_they_differ(db):
    db(KEYED + """CREATE PUBLICATION a FOR TABLE t WHERE (id = 1) WITH (publish = 'insert');
                  CREATE PUBLICATION b FOR TABLE t WITH (publish = 'delete')""")
    assert check(db, publications="a, b")[0].row_filter == "insert: (id = 1); delete: true"


@pytest.mark.parametrize("schema, options, status, problem, fix", [
    (KEYED + ALTER + "NOTHING", {}, "error", "NOTHING", ALTER + "DEFAULT;"),
    ("CREATE TABLE t (id int UNIQUE)", {}, "error", "no primary key", FULL),
    ("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE)", {}, "error", "deferrable", FULL),
    ("CREATE TABLE t (a int NOT NULL, b int NOT NULL, UNIQUE (a, b), UNIQUE (b))", {},
     "error", "no primary key", ALTER + "USING INDEX t_b_key;"),
    (KEYED + "CREATE UNIQUE INDEX wide ON t (tenant, id)", {"row_filter": "tenant = 1"},
     "error", '"tenant"', ALTER + "USING INDEX wide;"),
    (KEYED + "CREATE UNIQUE INDEX ON t (tenant, id) WHERE id > 0", {"row_filter": "tenant = 1"},
     "error", '"tenant"', NEW_INDEX),
    (KEYED, {"route_by": "tenant", "upsert": "on"}, "error", "route-by", NEW_INDEX),
    (KEYED, {"row_filter": "maybe = 1"}, "error", '"maybe"', FULL),
    (KEYED, {"query": "SELECT tenant FROM t"}, "error", "lacks key", FULL),
    (KEYED, {"skip_unchanged": "on"}, "warning", "skip-unchanged", FULL),
    ("CREATE TABLE t (id int PRIMARY KEY, doc jsonb NOT NULL)", {"row_filter": "doc ? 'a'"},
     "error", '"doc"', FULL),
    (TOASTED, {"row_filter": "tenant = 1"}, "error", '"tenant"', FULL),
    (TOASTED, {"query": "SELECT id FROM t WHERE tenant = 1"}, "error", '"tenant"', NEW_INDEX),
    (TOASTED, {"row_filter": "id > 1"}, "warning", 'moves in needs column "body"', FULL),
    (TOASTED, {"query": "SELECT id, body || tenant AS x FROM t"}, "warning", "computed", FULL),
    (TOASTED, {"query": "SELECT id FROM t WHERE body > ''", "upsert": "on"},
     "warning", 'row filter needs column "body"', FULL),
    (KEYED + "CREATE PUBLICATION p FOR TABLE t (id, tenant) WHERE (tenant = 1)", {},
     "error", 'publication "p" makes the application\'s UPDATE and DELETE fail', NEW_INDEX),
    (KEYED + FULL + "CREATE PUBLICATION p FOR TABLE t (id)", {"publications": "p"},
     "error", "column list", ALTER + "DEFAULT;"),
])
def test_the_fix_is_the_cheapest(db, schema, options, status, problem, fix):
    db(schema)
    [row] = check(db, **options)
    assert (row.status, row.fix) == (status, fix) and problem in row.problem
    apply_fixes(db, **options)


@pytest.mark.parametrize("schema, options", [
    ("""CREATE TABLE t (a int, b text);
        CREATE PUBLICATION p FOR TABLE t WHERE (a = 1) WITH (publish = 'insert')""",
     {"publications": "p"}),
    (KEYED, {"row_filter": "maybe = 1", "upsert": "on"}),
    (TOASTED, {"query": "SELECT id, md5(body) FROM t"}),
    (TOASTED, {"row_filter": "id > 1", "actions": "insert, delete"}),
    (TOASTED + "ALTER TABLE t ADD price numeric(10, 2)",
     {"query": "SELECT id, price FROM t WHERE id > 1"}),
])
def test_what_works_is_ok(db, schema, options):
    db(schema)
    assert [(row.status, row.fix) for row in check(db, **options)] == [("ok", None)]


def test_no_fix_makes_a_publication_block_writes(db):
    db(KEYED + "CREATE PUBLICATION other FOR TABLE t (id); INSERT INTO t VALUES (1, 1, 1)")
    [row] = check(db, row_filter="maybe = 1")
    assert (row.status, row.fix) == ("error", None) and "publication" in row.problem
    slot = db.slot()
    db("DELETE FROM t")
    with pytest.raises(psycopg2.errors.InvalidColumnReference) as caught:
        slot.read(row_filter="maybe = 1")
    for part in ('publication "other"', FULL, "on-error=skip"):
        assert part in caught.value.diag.message_hint


def test_one_fix_serves_all_views_of_a_table(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL, b int NOT NULL);
          CREATE VIEW va AS SELECT id FROM t WHERE a = 1;
          CREATE VIEW vb AS SELECT id FROM t WHERE b = 1""")
    [fix] = {row.fix for row in check(db, views="va, vb")}
    assert "(id, a, b)" in fix
    apply_fixes(db, views="va, vb")


def test_a_key_is_widened_to_be_unique_under_the_root(db):
    db("""CREATE TABLE root (id int, tenant int NOT NULL, n int) PARTITION BY LIST (tenant);
          CREATE TABLE t PARTITION OF root (PRIMARY KEY (id)) DEFAULT""")
    assert [row.fix for row in check(db, tables="root")] == [NEW_INDEX]
    apply_fixes(db, tables="root")


def test_a_leaf_is_given_the_identity_that_pgoutput_declares(db):
    db("""CREATE TABLE root (id int PRIMARY KEY, tenant int NOT NULL) PARTITION BY LIST (id);
          CREATE TABLE t PARTITION OF root DEFAULT;
          ALTER TABLE root REPLICA IDENTITY FULL""")
    options = {"tables": "root", "proto_version": 1}
    assert [row.status for row in check(db, tables="root")] == ["ok"]
    assert [row.status for row in check(db, **options)] == ["error"]
    apply_fixes(db, **options)


def test_fixes_run_whatever_the_names_are(db):
    db('CREATE SCHEMA "S;\'"; CREATE SEQUENCE "S;\'".select_replident')
    for name in ('select', 'a""b\n--', "é" * 31 + "1", "é" * 31 + "2"):
        db(f'CREATE TABLE "S;\'"."{name}" ("order" int PRIMARY KEY, "Te nant" int NOT NULL)')
    db("SET search_path = ''")
    assert ["CREATE UNIQUE INDEX" in row.fix for row in check(db, route_by='"Te nant"')] == [
        True] * 4
    apply_fixes(db, route_by='"Te nant"')


def test_a_rule_that_does_not_fit_one_table_is_a_row(db):
    db(KEYED + FULL + "CREATE TABLE lacking (id int)")
    lacking, fitting = check(db, row_filter="tenant = 1")
    assert (lacking.status, lacking.columns, lacking.fix) == ("error", None, None)
    assert '"tenant"' in lacking.problem and fitting.status == "ok"
    with pytest.raises(psycopg2.errors.UndefinedTable):
        check(db, tables="missing")


def test_an_unlogged_leaf_is_a_warning(db):
    db("""CREATE TABLE root (id int PRIMARY KEY) PARTITION BY LIST (id);
          CREATE UNLOGGED TABLE t PARTITION OF root DEFAULT""")
    [row] = check(db, tables="root")
    assert (row.relation, row.status) == ("public.t", "warning")
    apply_fixes(db, tables="root")


def test_a_fix_keeps_the_primary_key_in_the_identity(db):
    db("""CREATE EXTENSION IF NOT EXISTS filterdecode;
          CREATE TABLE quotes (id int PRIMARY KEY, org int NOT NULL, number int NOT NULL,
                               UNIQUE (org, number))""")
    ask = "SELECT fix FROM filterdecode.check('format', 'pgoutput', 'row-filter', 'org = 1')"
    db(db.value(ask))

    assert db.value(ask) is None
    assert "(id, org)" in db.value("SELECT pg_get_indexdef(indexrelid) FROM pg_index "
                                   "WHERE indisreplident AND indrelid = 'quotes'::regclass")
