"""Filters and masks as applications write them equal the SELECT, or get a hint that works."""

import psycopg2
import pytest

from harness.database import changes, parse_json

SCHEMA = r"""
CREATE SCHEMA extensions;
CREATE EXTENSION citext SCHEMA extensions;
CREATE EXTENSION pgcrypto;
CREATE EXTENSION unaccent;
CREATE TYPE state AS ENUM ('new', 'paid', 'void');
CREATE TYPE address AS (street text, city text);
CREATE DOMAIN d3 AS varchar(3);
CREATE TABLE t (
    id int PRIMARY KEY, tenant int, email extensions.citext, name text, phone text, state state,
    total numeric, born date, at timestamptz, local timestamp, zone text, doc jsonb, tags text[],
    home address, deleted_at timestamptz);

CREATE FUNCTION mask_email(address text) RETURNS text IMMUTABLE STRICT LANGUAGE sql
    AS $$ SELECT left(address, 1) || '***@' || split_part(address, '@', 2) $$;
CREATE FUNCTION last_digits(value text, keep int DEFAULT 4) RETURNS text LANGUAGE sql
    AS $$ SELECT lpad(right(last_digits.value, keep), length($1), '*'); $$;
CREATE FUNCTION is_live(timestamptz, state) RETURNS bool IMMUTABLE
    RETURN $1 IS NULL AND $2 <> 'void';
CREATE FUNCTION bucket(n numeric) RETURNS bigint IMMUTABLE LANGUAGE sql
    BEGIN ATOMIC SELECT floor(n / 10) * 10; END;
CREATE FUNCTION or_else(anyelement, anyelement) RETURNS anyelement IMMUTABLE LANGUAGE sql
    AS 'SELECT coalesce($1, $2)';
CREATE FUNCTION redacted(text) RETURNS text IMMUTABLE STRICT LANGUAGE sql AS $$ SELECT 'x' $$;
CREATE FUNCTION described(text) RETURNS text STRICT RETURN coalesce($1, 'none');
CREATE FUNCTION joined(VARIADIC text[]) RETURNS text STABLE RETURN array_to_string($1, '/');
CREATE FUNCTION city_only(a address) RETURNS address LANGUAGE sql AS 'SELECT ROW(NULL, a.city)';
CREATE FUNCTION label(state) RETURNS text IMMUTABLE
    RETURN CASE $1 WHEN 'new' THEN 'open' ELSE 'closed' END;
CREATE FUNCTION this_year(timestamptz) RETURNS bool LANGUAGE sql AS $$ SELECT $1 >= '2026-01-01' $$;
CREATE FUNCTION extensions.pepper() RETURNS text IMMUTABLE RETURN 'pepper';
CREATE FUNCTION token(text) RETURNS text LANGUAGE sql SET search_path = extensions, public
    AS $$ SELECT encode(hmac($1, pepper(), 'sha256'), 'hex') $$;
CREATE FUNCTION same_text(text, text) RETURNS bool IMMUTABLE RETURN lower($1) = lower($2);
CREATE OPERATOR ~~~ (leftarg = text, rightarg = text, function = same_text);
CREATE FUNCTION initial(text) RETURNS text IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN left($1, 1); END';
"""
ROWS = """
INSERT INTO t VALUES
    (1, 7, 'Ann.Lee@Example.com', 'Ann Lée', '+49 30 123456', 'paid', 1234.5, '1990-05-17',
     '2025-12-31 23:30+00', '2026-03-29 02:30', 'Asia/Tokyo',
     '{"plan": "pro", "seats": "12", "since": "2024-02-29", "ttl": "2 days"}', '{vip,eu}',
     '(Main St,Berlin)', NULL),
    (2, 8, 'INTERNAL', 'bob', '555', 'void', -3, '2010-12-31', '2025-03-29 22:30+00',
     '2025-10-26 02:30', 'IST', '{"plan": "free"}', '{}', '(,Lima)', '2026-06-30 22:00+00');
INSERT INTO t (id) VALUES (3);
"""

# Each is used as a column, and if it is boolean also as a filter.
EXPRESSIONS = r"""
at::date
at::time
at::timestamp
at::text
local::timestamptz
date(at)
date_trunc('year', born)
date_trunc('month', born)::date
date_trunc('day', at)
date_trunc('day', at, 'America/Lima')
extract(epoch FROM at)
extract(hour FROM at)
date_part('dow', at)
at + interval '1 day'
interval '1 month' + at
at AT TIME ZONE zone
local AT TIME ZONE 'IST'
to_char(at, 'YYYY-MM-DD HH24:MI TZ')
to_char(born, 'YYYY')
to_char(total, 'FM9,999.00')
to_date(doc->>'since', 'YYYY-MM-DD')
to_timestamp(doc->>'since', 'YYYY-MM-DD')
(doc->>'ttl')::interval
make_timestamptz(2026, id, 1, 0, 0, 0)
jsonb_build_object('at', at)
at >= date '2026-01-01'
at >= '2026-01-01'
at < timestamp '2026-01-01 00:15'
at::date = '2026-01-01'
at > timestamptz '2026-01-02' - interval '1 day'
at BETWEEN '2026-01-01'::date AND '2026-01-31'::date
(at, interval '1 hour') OVERLAPS (date '2026-01-01', date '2026-01-02')
born < at - interval '18 years'
deleted_at IS NULL OR deleted_at::date > '2026-06-30'
'abcdef'::d3
ARRAY['abcdef']::d3[]
name::d3
email <> 'internal'
email LIKE '%@example.COM'
email IN ('ann.lee@example.com', 'x')
split_part(email, 'E', 2)
replace(email, 'ANN', 'x')
regexp_replace(email, '^ANN', 'x')
mask_email(email)
mask_email('a@b')
last_digits(phone)
last_digits(keep => 2, value => mask_email(email))
is_live(deleted_at, state)
NOT is_live(deleted_at, state)
bucket(total)
or_else(name, 'nobody') || or_else(tenant, 0)
or_else(name COLLATE "C", '') < 'a'
redacted(name)
described(name)
joined(name, phone, 'x')
city_only(home)
(city_only(ROW(name, phone))).city
label(CASE tenant WHEN 7 THEN state ELSE 'new' END)
this_year(at)
token(name)
name ~~~ 'BOB'
(home).city = 'Berlin'
(doc->>'seats')::int > 10
doc->>'plan' IN ('pro', 'team') AND tenant = 7
'vip' = ANY (tags)
abs(hashtext(id::text)) % 2 = 0
('x' || left(md5(name), 8))::bit(32)::int
regexp_replace(phone, '\d(?=\d{2})', '#', 'g')
""".strip().splitlines()

# What is refused, words of its hint, the DDL and expression that follow the hint, and what the
# result must then equal, if not the original.
HINTS = [
    ("(doc->>'since')::date", "to_date()", None, "to_date(doc->>'since', 'YYYY-MM-DD')", None),
    ("(doc->>'since')::timestamptz", "to_timestamp()", None,
     "to_timestamp(doc->>'since', 'YYYY-MM-DD')", None),
    ("to_char(at, 'TMMonth')", "without the prefix TM", None, "to_char(at, 'FMMonth')", None),
    ("to_char(total, '9G999D99')", "without D, G", None, "to_char(total, '9,999.99')", None),
    ("to_tsvector(name)", "Name the text search", None, "to_tsvector('english', name)", None),
    ("state = enum_last(state)", "Write out the label", None, "state = 'void'", None),
    ("born < 'today'", "Write out the date", None, "born < '2026-01-01'", None),
    ("at < now() + '99 years'", "Use a constant", None,
     "at < timestamptz '2026-01-01' + '99 years'", None),
    ("age(born) > '0'", "Use a constant", None, "age('2026-01-01', born) > '0'", None),
    ("initial(name)", "GENERATED ALWAYS",
     "ALTER TABLE t ADD i text GENERATED ALWAYS AS (initial(name)) STORED", "i", None),
    ("initial(name)", "SQL function that returns one expression",
     "CREATE OR REPLACE FUNCTION initial(text) RETURNS text IMMUTABLE RETURN left($1, 1)",
     "initial(name)", None),
    ("unaccent(name)", "store the value in a column",
     "ALTER TABLE t ADD plain text; UPDATE t SET plain = unaccent(name)", "plain", None),
    ('name = "bob"', "single quotes: 'bob'", None, "name = 'bob'", "name = 'bob'"),
    ("name = ‘bob’", "typographic quotes", None, "name = 'bob'", "name = 'bob'"),
    ("name = ‘Ann Lée’", "typographic quotes", None, "name = 'Ann Lée'", "name = 'Ann Lée'"),
    ('"Name"', 'meant "name"', None, '"name"', "name"),
    ('"tennant"', 'meant "tenant"', None, '"tenant"', "tenant"),
]


@pytest.fixture
def slot(db):
    db(SCHEMA + "SET search_path = public, extensions")
    return db.slot()


def new_rows(events):
    return [event["new"] for event in events]


def in_zone(db, zone, query):
    """The query's result when it is computed in one zone and printed in UTC."""
    db(f"SET TimeZone = '{zone}'; CREATE TEMP TABLE computed AS {query}; RESET TimeZone")
    rows = db.result("TABLE computed ORDER BY id")
    db("DROP TABLE computed")
    return rows


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_real_expressions_equal_the_select(db, slot, zone):
    query = "SELECT id, {} FROM t".format(
        ", ".join(f"{value} AS c{number}" for number, value in enumerate(EXPRESSIONS)))
    db(f"SET TimeZone = '{zone}'; CREATE VIEW v AS {query}; RESET TimeZone")
    slot = db.slot()
    db(ROWS)
    expected = in_zone(db, zone, query)
    options = {} if zone == "UTC" else {"time_zone": zone}

    def check(rows):
        assert len(rows) == len(expected)
        assert [(value, row[f"c{n}"], wanted[f"c{n}"]) for row, wanted in zip(rows, expected)
                for n, value in enumerate(EXPRESSIONS) if row[f"c{n}"] != wanted[f"c{n}"]] == []

    reader = db.session()
    reader("SET TimeZone = 'Asia/Kolkata'; SET timezone_abbreviations = 'India'")
    check(new_rows(slot.through(reader).peek(query=query, **options)))
    check(new_rows(slot.through(reader).peek(views="v", **options)))
    for number, value in enumerate(EXPRESSIONS):
        if isinstance(expected[0][f"c{number}"], bool):
            events = slot.through(reader).peek(row_filter=value, **options)
            assert [event["key"]["id"] for event in events] == [
                row["id"] for row in expected if row[f"c{number}"]], value

    result = slot.recvlogical(views="v", **options)
    check(new_rows(changes([parse_json(line) for line in result.stdout.splitlines()])))


def test_following_a_hint_works(db, slot):
    db(ROWS)
    for refused, words, ddl, followed, meant in HINTS:
        with pytest.raises(psycopg2.Error) as raised:
            slot.peek(query=f"SELECT id, ({refused}) AS x FROM t")
        assert words in (raised.value.diag.message_hint or ""), refused

        db(ddl or "SELECT")
        db.value("SELECT pg_replication_slot_advance(%s, pg_current_wal_flush_lsn())", slot.name)
        db("UPDATE t SET id = id")
        events = slot.read(query=f"SELECT id, {followed} AS x FROM t")
        assert new_rows(events) == db.result(f"SELECT id, {meant or refused} AS x FROM t"), refused


@pytest.mark.parametrize("ending", [";", " ;\n", ";;", "; -- it's done;", "; /* a; b */ "])
def test_a_row_filter_may_end_in_a_semicolon(db, ending):
    db("CREATE TABLE t (id int PRIMARY KEY, a text)")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, ';'), (2, 'x')")
    assert new_rows(slot.read(row_filter="a = ';'" + ending)) == [{"id": 1, "a": ";"}]
