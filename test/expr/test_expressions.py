"""What a rule may compute: each accepted expression gives what the SELECT gives."""

import psycopg2
import pytest

from harness.database import changes, parse_json
from harness.server import MAJOR

SCHEMA = r"""
CREATE EXTENSION citext;
CREATE EXTENSION pgcrypto;
CREATE EXTENSION hstore;
CREATE TYPE kind AS ENUM ('b2c', 'b2b', 'gov');
CREATE TYPE pair AS (x int, y text);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN padded AS text CHECK (length(lpad(VALUE, 3)) < round(3.5));
CREATE TABLE t (
    id int PRIMARY KEY, n bigint, amount numeric, ratio float8, flag bool, email text,
    code varchar(8), fixed char(4), nick citext, kind kind, level positive, doc jsonb, tags text[],
    day date, at timestamp, instant timestamptz, span interval, raw bytea, address inet,
    token uuid, pair pair, during int4range, attributes hstore);
"""
ROWS = r"""
INSERT INTO t VALUES
    (1, 9007199254740993, 12.50, 0.1, true, 'Ann.Lee@example.com', 'a', 'ab', 'Ann', 'b2b', 3,
     '{"a": {"b": [1, 2]}, "ssn": "1"}', '{x,y}', '2024-02-29', '2024-02-29 23:59:58.5',
     '2024-03-01 01:00+05', '1 day 2 hours', '\x00ff', '10.1.2.3',
     'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '(1,one)', '[1,5)', 'k=>v'),
    (2, -7, -0.001, 1e100, false, 'ü"\@x', 'c', 'abcd', 'BOB', 'gov', 1, '[]', '{}',
     '1999-12-31', '2000-01-01', '1999-12-31 23:00-08', '-3 months', '', '::1',
     '00000000-0000-0000-0000-000000000000', '(,)', 'empty', '');
INSERT INTO t (id) VALUES (3);
"""

VALUES = r"""
'constant'
NULL
42
-amount * 2 + n % 5
round(amount) + trunc(amount, 1) + log(abs(amount))
round(1.5) + id
lpad('7', 3) || id
width_bucket(amount, 0, 100, 10)
ratio::text
md5(email)
encode(sha256(convert_to(email, 'UTF8')), 'hex')
encode(hmac(email, 'key', 'sha256'), 'base64')
digest(code::bytea, 'sha1')
md5(token::text)::uuid
left(email, 1) || repeat('*', length(email) - 1)
overlay(email PLACING '***' FROM 2 FOR 3)
regexp_replace(email, '^[^@]+', 'x')
substring(email FROM '@(.*)$')
split_part(lower(email), '@', 2)
translate(upper(email), 'AE', '43')
trim(BOTH 'A' FROM email)
lpad(right(n::text, 4), 12, '*') || rpad(code, 3)
'user-' || id
id || '-' || kind
kind::text
concat(id, '/', kind, day, instant, span, raw, ratio, tags, pair)
concat_ws('-', code, NULL, flag)
format('%s:%L:%I', id, email, 'a b')
quote_literal(id) || quote_nullable(day)
array_to_string(tags, ',')
CASE kind WHEN 'b2b' THEN 'business' ELSE 'other' END
CASE WHEN flag THEN email END
coalesce(nullif(code, 'a'), 'none')
greatest(id, level, 2) + least(n, 0)
greatest(nick, 'b')
doc - 'ssn'
doc #>> '{a,b,1}'
doc['a']['b']
jsonb_set(doc || '{}', '{0}', '"x"')
jsonb_path_query_first(doc, '$.a.b[*] ? (@ > 1)')
jsonb_build_object('id', id, 'kind', kind, 'at', instant, 'literal', 'x')
json_build_array(id, tags, pair)
to_jsonb(ROW(id, email))
tags[1:1] || ARRAY[code::text, 'z']
cardinality(tags)
(pair).y
ROW(id, email)::pair
id::positive
code::padded
'{1,2}'::positive[]
date_trunc('month', at)
date_trunc('day', instant AT TIME ZONE 'UTC')
(instant AT TIME ZONE 'Asia/Tokyo')::date
date_bin('1 hour', instant, '2000-01-01')
extract(year FROM day)
to_char(at, 'YYYY-MM Mon')
to_char(day::timestamp, 'IYYY-IW')
day + 1 + span + INTERVAL '1' DAY
instant::text
age(at, '1990-05-05')
network(set_masklen(address, 16))
lower(during)
attributes -> 'k'
to_tsvector('english', email)
email COLLATE "C" < 'B'
make_interval(days => id)
""".strip().splitlines()

FILTERS = r"""
flag
NOT flag
flag IS NOT TRUE
kind = 'b2b'
kind > 'b2b'
kind IN ('b2c', 'gov')
kind::text LIKE 'b%'
code IN ('a', 'b')
code NOT IN ('a', 'b')
code = ANY ('{c}')
id IN (1, 3, 5, 7, 9, 11, 13, 15, 17, 19)
fixed = 'ab'
nick = 'bob'
nick ~ '^an'
level > 2
email ILIKE '%EXAMPLE%'
email SIMILAR TO '%(com|org)'
email IS NULL
email IS DISTINCT FROM 'ü"\@x'
amount BETWEEN SYMMETRIC 100 AND 0
(id, code) > (1, 'a')
(id, code) IN ((1, 'a'), (2, 'x'))
pair = ROW(1, 'one')::pair
doc @> '{"ssn": "1"}'
doc ? 'ssn' OR id = 3
tags && '{y}'
'x' = ANY (tags)
during @> 4
address << '10/8'
instant >= '2024-02-29 20:00'
(at, at + span) OVERLAPS ('2024-03-01', '2024-03-02')
token = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'
id = round(1.5)
email = NULL OR id = 1
t.id = 1 AND public.t.flag
""".strip().splitlines()

SELECT_ALL = "SELECT id, {} FROM t".format(
    ", ".join(f"{value} AS c{number}" for number, value in enumerate(VALUES)))


@pytest.fixture
def slot(db):
    db(SCHEMA)
    db(f"CREATE VIEW computed AS {SELECT_ALL}")
    db("CREATE SCHEMA filters")
    for number, predicate in enumerate(FILTERS):
        db(f"CREATE VIEW filters.v{number} AS SELECT id FROM t WHERE {predicate}")
    slot = db.slot()
    db(ROWS)
    return slot


def by_expression(rows):
    return {(row["id"], value): row[f"c{number}"]
            for row in rows for number, value in enumerate(VALUES)}


def through_walsender(slot, **options):
    # Some releases of pg_recvlogical cannot pass a single quote.
    result = slot.recvlogical(**{name: value.replace("'", "$q$")
                                 for name, value in options.items()})
    assert result.returncode == 0, result.stderr
    return changes([parse_json(line) for line in result.stdout.splitlines()])


@pytest.mark.parametrize("rule", [{"query": SELECT_ALL}, {"views": "computed"}],
                         ids=["query", "view"])
def test_computed_columns_equal_the_select_whatever_the_readers_settings(db, slot, rule):
    expected = by_expression(db.result(SELECT_ALL))
    db(f"""ALTER DATABASE {db.name} SET TimeZone = 'Asia/Kolkata';
           ALTER DATABASE {db.name} SET DateStyle = 'German';
           ALTER DATABASE {db.name} SET IntervalStyle = 'iso_8601';
           ALTER DATABASE {db.name} SET bytea_output = 'escape';
           ALTER DATABASE {db.name} SET extra_float_digits = -5;
           ALTER DATABASE {db.name} SET quote_all_identifiers = on;
           ALTER DATABASE {db.name} SET search_path = ''""")
    reader = db.session()
    assert by_expression(event["new"] for event in slot.through(reader).peek(**rule)) == expected
    assert reader.value("SHOW TimeZone") == "Asia/Kolkata"
    assert by_expression(event["new"] for event in through_walsender(slot, **rule)) == expected


def test_filters_choose_the_rows_that_the_select_does(db, slot):
    reader = db.session()
    reader("SET transform_null_equals = on; SET TimeZone = 'America/Lima'")
    expected = {}
    for number, predicate in enumerate(FILTERS):
        query = f"SELECT id FROM t WHERE {predicate}"
        rows = expected[f"filters.v{number}"] = db.result(query + " ORDER BY id")
        assert 0 < len(rows) < 3, predicate
        for rule in {"query": query}, {"query": "SELECT id FROM t", "row_filter": predicate}:
            assert [event["new"] for event in slot.through(reader).peek(**rule)] == rows, rule

    streamed = {}
    for event in through_walsender(slot, views="filters.*"):
        streamed.setdefault(event["view"], []).append(event["new"])
    assert streamed == expected


def test_built_in_sql_functions_on_constants_run_in_a_walsender(db):
    db("""CREATE DOMAIN small AS int CHECK (VALUE < round(3.5));
          CREATE TABLE t (id int PRIMARY KEY, a text)""")
    slots = {value: db.slot() for value in ("round(1.5)", "id::small", "'{1}'::small[]")}
    unplannable = db.slot()
    db("INSERT INTO t VALUES (1, '{2}')")
    for value, slot in slots.items():
        query = f"SELECT {value} AS x FROM t"
        assert [event["new"] for event in through_walsender(slot, query=query)] == db.result(query)
    refused = unplannable.recvlogical(query="SELECT a::small[] FROM t")
    assert b"a domain whose CHECK uses sql function round" in refused.stderr


def test_output_columns_are_named_as_the_select_names_them(db):
    db("CREATE TABLE t (id int PRIMARY KEY, a text)")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 'x')")
    query = 'SELECT upper(a), o.id AS "Key", 1 + 1, a::char(3), CASE WHEN true THEN 1 END FROM t o'
    [event] = slot.read(query=query)
    assert [event["new"]] == db.result(query)
    assert event["key"] == {"Key": 1}


def test_an_expression_that_raises_stops_the_stream_or_is_skipped(db):
    db("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.slot()
    db("INSERT INTO t VALUES (0); INSERT INTO t VALUES (1)")
    query = "SELECT * FROM t WHERE 100 / id > 1"
    with pytest.raises(psycopg2.errors.DivisionByZero) as raised:
        slot.read(query=query)
    assert "on-error" in raised.value.diag.message_hint

    # The error has left nothing behind that DDL on this connection could trip over.
    db("ALTER TABLE t ADD COLUMN a int; CREATE VIEW v AS TABLE t; DROP VIEW v")
    skipped, inserted = slot.read(query=query, on_error="skip")
    assert skipped == {"op": "skipped", "schema": "public", "table": "t", "action": "insert",
                       "sqlstate": "22012"}
    assert inserted["new"] == {"id": 1}


def test_a_row_that_one_rule_hides_cannot_make_another_raise(db):
    db("CREATE TABLE t (id int PRIMARY KEY, tenant int); ALTER TABLE t REPLICA IDENTITY FULL")
    slot = db.slot()
    db("INSERT INTO t VALUES (0, NULL); UPDATE t SET tenant = 2; INSERT INTO t VALUES (1, 7)")
    events = slot.read(query="SELECT id, 5 / id AS a FROM t WHERE 100 / id > 1",
                       row_filter="tenant = 7")
    assert [event["new"] for event in events] == [{"id": 1, "a": 5}]


def test_conflicting_collations_follow_on_error(db):
    db('CREATE TABLE t (a text COLLATE "C", b text COLLATE "POSIX")')
    slot = db.slot()
    db("INSERT INTO t VALUES ('a', 'b')")
    [event] = slot.read(row_filter="a < b", on_error="skip")
    assert (event["op"], event["sqlstate"]) == ("skipped", "42P22")


@pytest.mark.parametrize("ddl, predicate", [
    ("ALTER TYPE kind ADD VALUE 'new'", "kind <> 'new'"),
    ("CREATE EXTENSION pgcrypto", "digest(kind::text, 'md5') IS NOT NULL"),
    ("CREATE DOMAIN positive AS int", "id::positive > 0"),
    ('CREATE COLLATION plain FROM "C"', "kind::text COLLATE plain > 'a'"),
], ids=["label", "function", "type", "collation"])
def test_a_rule_works_from_where_its_objects_are_created(db, ddl, predicate):
    db("CREATE TYPE kind AS ENUM ('old'); CREATE TABLE t (id int, kind kind)")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 'old')")
    db(ddl)
    db("INSERT INTO t VALUES (2, 'old')")
    events = slot.read(row_filter=predicate, on_error="skip")
    assert [event["op"] for event in events] == ["skipped", "stale", "insert"]


@pytest.mark.parametrize("storage", ["STORED", pytest.param("VIRTUAL", marks=pytest.mark.skipif(
    MAJOR < 18, reason="virtual columns came with 18"))])
def test_generated_columns_can_be_output_filtered_and_routed_by(db, storage):
    db(f"""CREATE TABLE t (id int PRIMARY KEY, a int,
                           twice int GENERATED ALWAYS AS (a * 2) {storage},
                           origin oid GENERATED ALWAYS AS (tableoid) {storage});
           ALTER TABLE t REPLICA IDENTITY FULL;
           CREATE VIEW v AS SELECT * FROM t WHERE twice > 2""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 1), (2, 2); UPDATE t SET a = 3 - a")
    [row] = db.result("TABLE v")
    for rule in ({"query": "SELECT * FROM t WHERE twice > 2"}, {"views": "v"},
                 {"row_filter": "twice > 2"}):
        events = slot.peek(route_by="twice", **rule)
        assert [(event["op"], event["key"]["id"], event["route"]) for event in events] == [
            ("insert", 2, 4), ("insert", 1, 4), ("delete", 2, 4)]
        assert events[1]["new"] == row
