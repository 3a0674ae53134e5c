"""filterdecode.describe() and snapshot_leaf(), which serve programs that keep a copy."""

import psycopg2.errors
import pytest

from harness.database import option_pairs, parse_json


@pytest.fixture(autouse=True)
def tables(db):
    db("""CREATE EXTENSION filterdecode;
          CREATE TABLE t (id int PRIMARY KEY, email varchar(80), n numeric(5, 2));
          CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
          CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
          CREATE TABLE p2 PARTITION OF p DEFAULT;
          INSERT INTO t VALUES (1, 'a@b.c', 2); INSERT INTO p VALUES (1), (2)""")


def describe(db, columns, **options):
    return db(f"SELECT {columns} FROM filterdecode.describe(VARIADIC %s::text[]) ORDER BY 1",
              option_pairs(options))


def test_columns_have_types_and_origins(db):
    types = "ARRAY(SELECT format_type(t, m) FROM unnest(types, typmods) AS u (t, m))"

    assert describe(db, f"columns, {types}, sources, key, row_filter, all_actions",
                    query="SELECT id AS k, md5(email), n FROM t WHERE id > 0") == [
        (["k", "md5", "n"], ["integer", "text", "numeric(5,2)"], ["id", None, "n"], ["k"],
         "(id > 0)", True)]
    assert describe(db, "all_actions", tables="t", actions="insert") == [(False,)]


def test_a_masked_column_has_no_origin(db):
    masks = "t.id = value; t.email = fake_email(value)"

    assert describe(db, "sources", tables="t", masks=masks) == [(["id", None, None],)]
    [(columns, problem)] = describe(db, "columns, problem", tables="t", masks="t.n = value")
    assert columns is None and "id" in problem


def test_names_of_partitions(db):
    names = "leaf::text, relation::text"

    assert describe(db, names) == [("p", None), ("p1", "p1"), ("p2", "p2"), ("t", "t")]
    assert describe(db, names, tables="p") == [("p", "p"), ("p1", "p"), ("p2", "p")]
    db("CREATE VIEW v AS TABLE t")
    assert describe(db, names, views="v") == [("t", "v")]


def test_a_leaf_is_read_and_locked_alone(db):
    db("BEGIN")
    lines = db.column("SELECT filterdecode.snapshot_leaf('{tables, \"p, t\"}', 'p2')")
    locked = db.column("SELECT relation::regclass::text FROM pg_locks WHERE relation = ANY"
                       " ('{t, p1, p2}'::regclass[]) AND pid = pg_backend_pid()")
    db("COMMIT")

    assert [(event["table"], event["new"]) for event in map(parse_json, lines)] == [
        ("p", {"id": 2})]
    assert locked == ["p2"]
    assert db("SELECT filterdecode.snapshot_leaf('{tables, t}', 'p2')") == []
    with pytest.raises(psycopg2.errors.NullValueNotAllowed):
        db("SELECT filterdecode.snapshot_leaf('{}', NULL)")
