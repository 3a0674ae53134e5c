"""The fields of stale, schema and type events."""

import json

import pytest

from harness.brief import with_causes

PARTITIONED = """
CREATE TABLE p (id int, region text, day date) PARTITION BY LIST (region);
CREATE TABLE us PARTITION OF p FOR VALUES IN ('it''s US');
CREATE TABLE eu PARTITION OF p FOR VALUES IN ('EU', NULL) PARTITION BY RANGE (day);
CREATE TABLE eu25 PARTITION OF eu FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');
CREATE TABLE eu_rest PARTITION OF eu DEFAULT;
CREATE TABLE rest PARTITION OF p DEFAULT;
INSERT INTO p VALUES (1, 'it''s US', '2025-02-01'), (2, 'EU', '2025-02-01'),
                     (3, NULL, '2025-03-01'), (4, 'EU', '2026-02-01'),
                     (5, 'EU', NULL), (6, 'JP', '2025-02-01');
"""


def after(db, ddl, **options):
    slot = db.slot()
    db(ddl)
    return slot.read(**options)


@pytest.mark.parametrize("partition", ["us", "eu", "eu25", "eu_rest", "rest"])
def test_where_selects_exactly_the_rows_of_a_dropped_partition(db, partition):
    db(f"{PARTITIONED} CREATE TABLE copy AS TABLE p")
    gone = db.column(f"SELECT id FROM {partition} ORDER BY 1")
    [stale] = after(db, f"DROP TABLE {partition}", tables="p")
    assert (stale["table"], stale["cause"]) == ("p", "partition")
    assert db.column(f"SELECT id FROM copy WHERE {stale['where']} ORDER BY 1") == gone


@pytest.mark.parametrize("options", [
    {"query": "SELECT id, day FROM p"},
    {"tables": "p", "masks": "p.region = NULL; p.* = value"},
    {"query": "SELECT id, lower(region) AS region FROM p"},
])
def test_where_never_reads_a_hidden_or_masked_column(db, options):
    db(f"CREATE EXTENSION filterdecode; {PARTITIONED}")
    [stale] = after(db, "DROP TABLE us", **options)
    assert "where" not in stale and "US" not in json.dumps(stale)


def test_only_the_route_of_a_dropped_partition_is_stale(db):
    db(PARTITIONED)
    [stale] = after(db, "DROP TABLE us", tables="p", route_by="region", on_error="skip")
    assert stale["route"] == "it's US"


def test_a_partition_that_the_filter_leaves_out_can_go_in_silence(db):
    db(PARTITIONED)
    assert after(db, "DROP TABLE us", query="SELECT id FROM p WHERE region = 'EU'") == []


@pytest.mark.parametrize("query", ["TABLE p", "SELECT * FROM p WHERE name > 'a'"])
@pytest.mark.parametrize("old_type, drop", [
    ("text COLLATE legacy", "DROP COLLATION legacy"),
    ("label", "DROP DOMAIN label"),
])
def test_a_bound_can_go_together_with_what_it_is_made_of(db, old_type, drop, query):
    db(f"""CREATE COLLATION legacy (locale = 'C'); CREATE DOMAIN label AS text;
           CREATE TABLE p (id int, name {old_type}) PARTITION BY LIST (id);
           CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1) PARTITION BY RANGE (name);
           CREATE TABLE p1a PARTITION OF p1 FOR VALUES FROM ('a') TO ('m')""")
    [stale] = after(db, f"DROP TABLE p1; ALTER TABLE p ALTER name TYPE text; {drop}", query=query)
    assert (stale["op"], stale["table"]) == ("stale", "p")


def test_a_schema_event_says_where_each_column_comes_from(db):
    db("CREATE TABLE purchases (id bigint PRIMARY KEY, gone int, note varchar(5))")
    assert after(db, """ALTER TABLE purchases RENAME TO orders; ALTER TABLE orders RENAME note TO n;
                        ALTER TABLE orders DROP gone, ADD plan text DEFAULT 'free',
                                           ADD later int""",
                 include_schema="on") == [{
                     "op": "schema", "schema": "public", "table": "orders",
                     "was": {"schema": "public", "table": "purchases"},
                     "columns": [{"name": "id", "type": "bigint", "was": "id"},
                                 {"name": "n", "type": "character varying(5)", "was": "note"},
                                 {"name": "plan", "type": "text", "fill": "free"},
                                 {"name": "later", "type": "integer"}],
                     "key": ["id"]}]
    assert after(db, "DROP TABLE orders", include_schema="on") == [
        {"op": "schema", "schema": "public", "table": "orders", "dropped": True}]


def test_a_rewrite_is_followed_by_the_rows_that_the_rule_admits(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, v int, secret text);
          INSERT INTO t VALUES (1, 1, 'x'), (2, 2, 'x')""")
    schema, truncate, insert = after(db, "ALTER TABLE t ALTER v TYPE numeric USING v * 100",
                                     query="SELECT id, v FROM t WHERE id > 1", include_schema="on")
    assert schema["columns"][1]["type"] == "numeric"
    assert truncate["op"] == "truncate" and truncate["resync"]
    assert insert["new"] == {"id": 2, "v": 200} and insert["resync"]


def test_an_excluded_partition_does_not_keep_a_rewrite_from_being_sent(db):
    db(PARTITIONED)
    events = after(db, "ALTER TABLE p ALTER id TYPE bigint USING -id", tables="p",
                   exclude_tables="eu", include_schema="on")
    assert [event["op"] for event in events] == ["schema", "truncate", "insert", "insert"]
    assert {event["new"]["id"] for event in events[2:]} == {-1, -6}


def test_a_rewrite_beyond_temp_file_limit_gives_stale(db):
    db("CREATE TABLE t AS SELECT generate_series(1, 10000) AS id; SET temp_file_limit = '100kB'")
    assert [(event["op"], event.get("cause")) for event in after(
        db, "ALTER TABLE t ALTER id TYPE bigint", include_schema="on")] == [
            ("schema", None), ("stale", "rewrite")]


@pytest.mark.parametrize("ddl", [
    "ALTER TABLE t ADD secret2 text DEFAULT 'SECRET'",
    "ALTER TABLE t RENAME secret TO secret2",
    "ALTER TABLE t ALTER secret TYPE text USING 'SECRET'",
    "ALTER TABLE t RENAME secret_filter TO secret2",
    "ALTER TABLE t DROP secret_filter",
    "ALTER TYPE secret_kind ADD VALUE 'SECRET2'",
    "ALTER TYPE secret_kind RENAME VALUE 'SECRET' TO 'SECRET2'",
    "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, secret)",
    "CREATE TABLE secret_table (secret int DEFAULT 1)",
])
def test_nothing_hidden_shows_in_the_events_of_ddl(db, ddl):
    db("""CREATE TYPE secret_kind AS ENUM ('SECRET');
          CREATE TABLE t (id int PRIMARY KEY, secret secret_kind, secret_filter int);
          ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'SECRET', 1)""")
    events = after(db, f"{ddl}; DELETE FROM t", include_schema="on", missing_ok="on",
                   query="SELECT id FROM t WHERE secret_filter = 1", on_error="skip")
    assert events != []
    assert "secret" not in json.dumps(events).lower()


def test_a_type_is_described_before_its_first_row_and_when_it_changes(db):
    db("""CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN feeling AS mood;
          CREATE TYPE entry AS (f feeling, n int); CREATE TABLE t (e entry[])""")
    slot = db.slot()
    db("INSERT INTO t VALUES (NULL), (NULL)")
    db("ALTER TYPE mood ADD VALUE 'glad' BEFORE 'sad'")
    events = slot.read(include_schema="on")
    assert [event.get("kind", event["op"]) for event in events] == [
        "enum", "domain", "composite", "insert", "insert", "enum"]
    assert (events[0]["labels"], events[-1]["labels"]) == (["sad"], ["glad", "sad"])


@pytest.mark.parametrize("ddl, cause", [
    ("ALTER TABLE t DROP v", "column"),
    ("ALTER TABLE t ADD n int DEFAULT 1", "default"),
    ("DROP TABLE t", "drop"),
    ("ALTER TABLE t ALTER v TYPE int USING v + 1", "rewrite"),
    ("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "type"),
    ("ALTER TABLE t SET UNLOGGED", "unlogged"),
])
def test_stale_has_a_cause_and_other_formats_warn(db, ddl, cause):
    db("CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (v int, m mood);"
       "INSERT INTO t VALUES (1, 'sad')")
    slot = db.slot()
    db(ddl)
    assert with_causes(slot.peek()) == [("stale", "t", cause)]
    for function, options in (("peek_binary", {"proto_version": 1}),
                              ("peek", {"format": "wal2json", "format_version": 2})):
        db.take_warnings()
        slot.messages(function, options)
        [warning] = db.take_warnings()
        assert '"public.t" is stale' in warning
