"""filterdecode.snapshot() gives the rules' rows as the stream would."""

import psycopg2
import pytest

from harness.database import option_pairs, parse_json
from harness.replica import canonical
from harness.server import MAJOR

CALL = "filterdecode.snapshot(VARIADIC %s::text[])"


@pytest.fixture(autouse=True)
def extension(db):
    db("CREATE EXTENSION filterdecode")


def snapshot(session, **options):
    return [parse_json(line) for line in session.column(f"SELECT {CALL}", option_pairs(options))]


def rows(events):
    return canonical(event["new"] for event in events)


def ids(events):
    return sorted(event["new"]["id"] for event in events)


def scans(db, table, **options):
    """The sequential and index scans that a snapshot makes, and its events."""
    count = "SELECT seq_scan, idx_scan FROM pg_stat_xact_user_tables WHERE relname = %s"
    db("BEGIN")
    [before] = db(count, table)
    events = snapshot(db, **options)
    [after] = db(count, table)
    db("COMMIT")
    return after[0] - before[0], (after[1] or 0) - (before[1] or 0), events


@pytest.mark.parametrize("options", [
    {},
    {"query": "SELECT id, md5(body) AS body, at::date - 1 AS eve FROM t WHERE tenant <> 1"},
    {"query": "SELECT 1 AS one FROM t"},
    {"query": "SELECT FROM t WHERE tenant = 2"},
    {"query": "TABLE t", "row_filter": "false"},
    {"views": "feeds.*", "route_by": "tenant", "include_relations": "on"},
    {"tables": "t", "row_filter": "amount > 2.5", "big_numbers": "string"},
    {"publications": "p"},
])
def test_events_are_those_of_the_stream(db, options):
    db("""CREATE TABLE t (gone int, id int PRIMARY KEY, tenant int, body text, at timestamp,
                          amount numeric, zoned timestamptz, raw bytea);
          ALTER TABLE t DROP gone, ALTER body SET STORAGE EXTERNAL;
          CREATE SCHEMA feeds;
          CREATE VIEW feeds.one AS SELECT id, body FROM t WHERE tenant = 1;
          CREATE VIEW feeds.some AS SELECT id, zoned FROM t WHERE tenant IN (1, 2);
          CREATE PUBLICATION p FOR TABLE t (id, amount) WHERE (id > 3)""")
    slot = db.slot()
    db("""INSERT INTO t SELECT i, nullif(i % 4, 0), repeat('é', i * 700), now(), i / 2.0, now(), 'a'
          FROM generate_series(1, 9) i""")
    streamed = slot.read(**options)
    db("SET TimeZone = 'Asia/Tokyo'; SET bytea_output = escape; SET DateStyle = 'ISO, DMY'")
    assert snapshot(db, batch="on", **options) == streamed
    assert streamed or options["row_filter"] == "false"


def test_added_and_generated_columns_have_their_values(db):
    db("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    db(f"""ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2)
               {'VIRTUAL' if MAJOR >= 18 else 'STORED'};
           ALTER TABLE t ADD added text DEFAULT 'old'""")
    query = "SELECT * FROM t WHERE twice = 4"
    assert rows(snapshot(db, query=query)) == canonical(db.result(query)) != []


def test_partitions_are_mapped_and_ruled_out(db):
    db("""CREATE TABLE t (id int, region text) PARTITION BY LIST (region);
          CREATE TABLE eu PARTITION OF t FOR VALUES IN ('EU');
          CREATE TABLE us (region text, id int);
          ALTER TABLE t ATTACH PARTITION us FOR VALUES IN ('US');
          INSERT INTO t VALUES (1, 'EU'), (2, 'US')""")
    assert scans(db, "eu", query="SELECT * FROM t WHERE region = 'US'") == (0, 0, [
        {"op": "insert", "schema": "public", "table": "t", "new": {"id": 2, "region": "US"}}])


def test_inheritance_children_are_read_once(db):
    db("""CREATE TABLE t (id int); CREATE TABLE child (more int) INHERITS (t);
          INSERT INTO t VALUES (1); INSERT INTO child VALUES (2, 3)""")
    assert ids(snapshot(db, query="TABLE t")) == ids(snapshot(db)) == [1, 2]
    assert ids(snapshot(db, query="TABLE ONLY t")) == [1]


def test_unlogged_and_foreign_leaves_get_a_warning(db):
    db("""CREATE TABLE t (id int) PARTITION BY LIST (id);
          CREATE TABLE logged PARTITION OF t FOR VALUES IN (1);
          CREATE UNLOGGED TABLE fleeting PARTITION OF t FOR VALUES IN (2);
          INSERT INTO t VALUES (1), (2);
          CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
          CREATE FOREIGN TABLE remote PARTITION OF t FOR VALUES IN (3) SERVER nowhere""")
    assert ids(snapshot(db, tables="t")) == [1, 2]
    unlogged, foreign = db.take_warnings()
    assert "fleeting" in unlogged and "has its rows" in unlogged and "SET LOGGED" in unlogged
    assert "remote" in foreign and "leaves its rows out" in foreign
    assert ids(snapshot(db, tables="t", exclude_tables="*.fleeting, *.remote")) == [1]
    assert db.take_warnings() == []


@pytest.mark.parametrize("condition", [
    "id = 77", "amount = 77", "lower(name) = 'n77'", "tags @> '{77}'", "id = 77 AND 7 / id = 0"])
def test_a_selective_filter_uses_an_index(db, condition):
    db("""CREATE TABLE t AS SELECT id, id::numeric AS amount, 'N' || id AS name, ARRAY[id] AS tags
          FROM generate_series(0, 5000) id;
          CREATE INDEX ON t (id); CREATE INDEX ON t (amount); CREATE INDEX ON t (lower(name));
          CREATE INDEX ON t USING gin (tags); ANALYZE t""")
    sequential, indexed, events = scans(db, "t", tables="t", row_filter=condition)
    assert (sequential, ids(events)) == (0, [77]) and indexed > 0


def test_many_views_share_one_scan(db):
    db("CREATE SCHEMA feeds; CREATE TABLE t AS SELECT generate_series(1, 500) AS id")
    db(";".join(f"CREATE VIEW feeds.v{i} AS SELECT id FROM t WHERE id IN ({i}, {i + 1})"
                for i in range(1, 51)))
    sequential, _, events = scans(db, "t", views="feeds.*")
    assert sequential == 1
    assert sorted((event["view"], event["new"]["id"]) for event in events) == sorted(
        (f"feeds.v{i}", i + step) for i in range(1, 51) for step in (0, 1))


@pytest.mark.parametrize("options, expected", [
    ({"publications": "inserts"}, [1]),
    ({"publications": "updates"}, [2]),
    ({"publications": "inserts, updates"}, [1, 2]),
    ({"publications": "inserts, updates", "actions": "update"}, [2]),
    ({"publications": "inserts, deletes"}, [1, 2, 3]),
    ({"publications": "inserts, deletes", "row_filter": "id > 1"}, [2, 3]),
    ({"publications": "truncates"}, []),
    ({"actions": "delete"}, [1, 2, 3]),
])
def test_rows_are_those_that_any_streamed_action_can_carry(db, options, expected):
    db("""CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3);
          CREATE PUBLICATION inserts FOR TABLE t WHERE (id = 1) WITH (publish = 'insert');
          CREATE PUBLICATION updates FOR TABLE t WHERE (id = 2) WITH (publish = 'update');
          CREATE PUBLICATION deletes FOR TABLE t WITH (publish = 'delete');
          CREATE PUBLICATION truncates FOR TABLE t WHERE (id = 3) WITH (publish = 'truncate')""")
    assert ids(snapshot(db, **options)) == expected


@pytest.mark.parametrize("query", [
    "SELECT id FROM t WHERE word::int = 1",
    "SELECT id FROM t WHERE word::numeric = 1",
    "SELECT id, word::int FROM t",
    "SELECT id FROM t WHERE '1' ~ word",  # the planner tries this on its sample too
])
def test_an_expression_that_raises_follows_on_error_and_quotes_nothing(db, query):
    db("""CREATE TABLE t (id int, word text);
          INSERT INTO t VALUES (1, '1'), (2, 'marker('), (3, 'marker('); ANALYZE t""")
    with pytest.raises(psycopg2.DataError) as caught:
        snapshot(db, query=query)
    assert "marker" not in caught.value.pgerror and "on-error=skip" in caught.value.pgerror
    events = snapshot(db, query=query, on_error="skip")
    assert [event["op"] for event in events] == ["insert", "skipped", "skipped"]


@pytest.mark.parametrize("arguments, sqlstate", [
    ("'tables'", "22023"),
    ("'tables', NULL", "22004"),
    ("VARIADIC NULL::text[]", "22004"),
    ("VARIADIC '{{tables,t}}'::text[]", "22023"),
    ("'tables', 'missing'", "42P01"),
    ("'row-filter', 'missing = 1'", "42703"),
    ("'format', 'pgoutput'", "0A000"),
])
def test_bad_arguments_are_refused(db, arguments, sqlstate):
    db("CREATE TABLE t (id int)")
    with pytest.raises(psycopg2.Error) as caught:
        db(f"SELECT filterdecode.snapshot({arguments})")
    assert caught.value.pgcode == sqlstate


def test_it_can_be_stopped_early_and_rescanned(db):
    db("CREATE TABLE t AS SELECT generate_series(1, 100) AS id")
    assert len(db("""SELECT * FROM generate_series(1, 3) n, LATERAL (
        SELECT filterdecode.snapshot('row-filter', 'id > ' || n) LIMIT 2) s""")) == 6
    assert db.value("SELECT count(*) FROM filterdecode.snapshot()") == 100
    assert db.take_warnings() == []


def test_a_cursor_keeps_its_snapshot_and_memory_stays_flat(db):
    db("""CREATE TABLE a AS SELECT generate_series(1, 200000) AS id;
          CREATE TABLE b AS SELECT 1 AS id""")
    memory = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts"
    db("""BEGIN; DECLARE c CURSOR FOR SELECT filterdecode.snapshot('on-error', 'skip',
          'query', 'SELECT md5(id::text) FROM a WHERE id % 2 = 0; TABLE b'); MOVE 10 c""")
    before = db.value(memory)
    db.session()("INSERT INTO b VALUES (2)")
    db("INSERT INTO b VALUES (3); SAVEPOINT s; MOVE 99980 c; ROLLBACK TO s")
    assert db.value(memory) - before < 500_000
    assert len(db("FETCH ALL c")) == 11
    db("COMMIT")
    assert db.take_warnings() == []


def test_it_can_be_cancelled_while_no_row_matches(db):
    db("CREATE TABLE t AS SELECT generate_series(1, 100000) AS id; SET statement_timeout = 100")
    with pytest.raises(psycopg2.errors.QueryCanceled):
        snapshot(db, row_filter="md5(repeat(id::text, 1000000)) = ''", on_error="skip")


def test_a_row_that_a_null_hides_cannot_make_the_next_condition_raise(db):
    db("""CREATE EXTENSION IF NOT EXISTS filterdecode;
          CREATE TABLE hidden (id int, n int); INSERT INTO hidden VALUES (NULL, 0), (1, 1);
          CREATE PUBLICATION adds FOR TABLE hidden WHERE (id = 1) WITH (publish = 'insert');
          CREATE PUBLICATION removes FOR TABLE hidden WHERE (id + 1 = 3)
              WITH (publish = 'delete')""")
    assert db.column("SELECT filterdecode.snapshot('publications', 'adds, removes',"
                     " 'row-filter', '1 / n = 1')::jsonb -> 'new'") == [{"id": 1, "n": 1}]
