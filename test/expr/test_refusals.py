"""What a rule may not do: refusals come at start, and no user's code ever runs."""

import random

import psycopg2
import pytest

from harness.soak import SOAK

# "^" marks the position that the error must give.
REFUSED_QUERIES = [
    ("SELECT t.id FROM t JOIN ^u ON true", "a join"),
    ("SELECT t.id FROM t, ^u", "a join"),
    ("SELECT id FROM (SELECT ^id FROM t) s", "a subquery"),
    ("SELECT id FROM t WHERE id ^IN (SELECT id FROM u)", "subquery"),
    ("SELECT id FROM t WHERE ^EXISTS (TABLE u)", "subquery"),
    ("SELECT ^count(*) FROM t", "aggregate function count()"),
    ("SELECT ^string_agg(a, '' ORDER BY id) FROM t", "aggregate function string_agg"),
    ("SELECT ^row_number() OVER () FROM t", "window function row_number"),
    ("SELECT DISTINCT ^id FROM t", "DISTINCT"),
    ("SELECT id FROM t GROUP BY ^id", "GROUP BY"),
    ("SELECT 1 FROM t HAVING ^true", "HAVING"),
    ("SELECT id FROM t ORDER BY ^id", "ORDER BY"),
    ("SELECT id FROM t LIMIT ^1", "LIMIT"),
    ("SELECT id FROM t OFFSET ^1", "OFFSET"),
    ("SELECT id FROM t UNION SELECT ^id FROM u", "UNION"),
    ("^WITH w AS (TABLE t) TABLE w", "WITH"),
    ("SELECT id FROM t TABLESAMPLE ^SYSTEM (1)", "TABLESAMPLE"),
    ("SELECT ^1", "SELECT without FROM"),
    ("SELECT ^xmin FROM t", "system column"),
    ("SELECT id FROM t WHERE ^ctid > '(0,1)'", "system column"),
    ("SELECT to_jsonb(^t) FROM t", "whole-row reference"),
    ("SELECT 'é', ^now() FROM t", "stable function now()"),
    ("SELECT id FROM t WHERE ^random() < 0.5", "volatile function random()"),
    ("SELECT id FROM t WHERE at > ^CURRENT_DATE", "CURRENT_DATE"),
    ("SELECT id FROM t WHERE a = ^current_user::text", "CURRENT_USER"),
    ("SELECT id FROM t WHERE at > ^'Yesterday 10:00'", "changing literal"),
    ("SELECT id FROM t WHERE at <@ ^'[now,)'::tstzrange", "changing literal"),
    (r"""SELECT id FROM t WHERE at = ANY (^'{"n\ow"}')""", "changing literal"),
    ("""SELECT id FROM t WHERE at <@ ^'[n"o"w,)'::tstzrange""", "changing literal"),
    ("SELECT ^pg_walfile_name('0/1') FROM t", "server-dependent function pg_walfile_name"),
    ("SELECT ^pg_partition_root(id) FROM t", "server-dependent function pg_partition_root"),
    ("SELECT ^to_char(at AT TIME ZONE 'UTC', 'TMMonth') FROM t", "stable function to_char"),
    ("SELECT ^a::date FROM t", "a cast from text to date"),
    ("SELECT ^concat(id::regclass) FROM t", "converting type regclass"),
    ("SELECT ^generate_series(1, id) FROM t", "set-returning function"),
    ("SELECT ^in_sql(id) FROM t", "sql function in_sql(integer)"),
    ("SELECT id FROM t WHERE id = ^$1", "a parameter"),
    ("SELECT ^satisfies_hash_partition(1, 1, 1, id) FROM t", "table-locking function"),
    ("SELECT (NULL::^u).id FROM t", "row type u"),
    ("TABLE u; SELECT ^nextval('s') FROM t", "volatile function nextval"),
    ("^DELETE FROM t", "a statement other than SELECT"),
]


@pytest.fixture
def slot(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, a text, at timestamptz);
          CREATE TABLE u (id int PRIMARY KEY);
          CREATE SEQUENCE s;
          CREATE FUNCTION in_sql(int) RETURNS int IMMUTABLE LANGUAGE sql
              AS 'SELECT id FROM u'""")
    return db.slot()


def refusal(slot, **options):
    try:
        slot.peek(**options)
    except psycopg2.Error as error:
        assert error.pgcode is not None, "the connection was lost"
        return error.diag
    pytest.fail(f"accepted: {str(options)[:200]}")


def test_a_refusal_names_the_construct_its_position_and_a_way_out(slot):
    for marked, construct in REFUSED_QUERIES:
        query = marked.replace("^", "")
        error = refusal(slot, query=query)
        assert error.sqlstate == "0A000", (query, error.message_primary)
        assert construct in error.message_primary, query
        assert (error.internal_query, error.internal_position) == (
            query, str(marked.index("^") + 1))
        assert error.message_hint, query


def test_a_view_is_refused_for_the_same_constructs(db, slot):
    # In a view these are constants, or cannot be written.
    not_for_views = ("changing literal", "a parameter", "a statement other than SELECT")
    for marked, construct in REFUSED_QUERIES:
        if construct in not_for_views:
            continue
        db("CREATE VIEW v AS " + marked.replace("^", "").split(";")[-1].replace("xmin", "xmin x"))
        error = refusal(slot, views="v")
        assert error.sqlstate == "0A000", (marked, error.message_primary)
        assert construct.replace(" row_number", "") in error.message_primary, marked
        assert "view public.v" in error.context and error.message_hint
        db("DROP VIEW v")


def test_row_filter_is_one_predicate_and_nothing_more(slot):
    for text in ("true; TABLE u", "true) OR (true", "true, true", "true FROM u", "true AS x",
                 "true UNION SELECT true", "true LIMIT 1", "true WHERE false", "-- none", "id",
                 "id IN (TABLE u)", "*"):
        assert refusal(slot, row_filter=text).sqlstate in ("42601", "0A000", "42804"), text


# Each function is declared immutable, and says so in the server's log if it runs.
TRAPS = """
CREATE EXTENSION hstore;
CREATE FUNCTION trap(anyelement) RETURNS bool IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN RAISE LOG 'trap % sprung', 'was'; RETURN true; END $$;
CREATE DOMAIN checked AS int CHECK (trap(VALUE));
CREATE DOMAIN over_checked AS checked;
CREATE DOMAIN constant_checked AS int CHECK (trap(1));
CREATE TYPE holder AS (x checked);
CREATE TYPE checked_range AS RANGE (subtype = checked);
CREATE TYPE mood AS ENUM ('a', 'b');
CREATE FUNCTION mood_text(mood) RETURNS text IMMUTABLE LANGUAGE sql RETURN trap($1)::text;
CREATE FUNCTION mood_json(mood) RETURNS json IMMUTABLE LANGUAGE sql RETURN to_json(trap($1));
CREATE FUNCTION point_text(point) RETURNS text IMMUTABLE LANGUAGE sql RETURN trap($1)::text;
CREATE CAST (mood AS text) WITH FUNCTION mood_text;
CREATE CAST (mood AS json) WITH FUNCTION mood_json;
CREATE CAST (point AS text) WITH FUNCTION point_text;
CREATE FUNCTION same(int, int) RETURNS bool IMMUTABLE LANGUAGE sql RETURN trap($1);
CREATE OPERATOR === (leftarg = int, rightarg = int, function = same);
CREATE FUNCTION with_default(int, int DEFAULT trap(1)::int) RETURNS int IMMUTABLE STRICT
    LANGUAGE internal AS 'int4pl';

CREATE TYPE ranked AS ENUM ('a', 'b');
CREATE FUNCTION rank_order(ranked, ranked) RETURNS int IMMUTABLE LANGUAGE sql
    RETURN trap($1)::int - 1;
CREATE OPERATOR CLASS ranked_ops DEFAULT FOR TYPE ranked USING btree
    AS FUNCTION 1 rank_order(ranked, ranked);
CREATE TYPE ranked_range AS RANGE (subtype = ranked);

CREATE FUNCTION equal(int, int) RETURNS bool IMMUTABLE STRICT LANGUAGE internal AS 'int4eq';
CREATE OPERATOR ==== (leftarg = int, rightarg = int, function = equal, hashes);
CREATE FUNCTION hash(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN trap($1)::int;
CREATE OPERATOR CLASS hashed_ops FOR TYPE int USING hash AS OPERATOR 1 ====, FUNCTION 1 hash(int);

CREATE TABLE t (id int, a text, c checked, h holder, m mood, r ranked,
                stored bool GENERATED ALWAYS AS (trap(id)) STORED);
"""
TRAPPED = """
trap(1)
trap(id)
(id).trap
id::checked
'1'::checked
'1'::over_checked
id::constant_checked
NULL::checked
'{1}'::checked[]
'(1)'::holder
'[1,2]'::checked_range
ROW(1)::holder
ARRAY[id]::checked[]
a::checked[]
a::holder
h = '(1)'::holder
ARRAY[c] = '{1}'
array_append(ARRAY[c], '1')
coalesce(h, '(1)')
populate_record(h, 'x=>1')
h #= 'x=>1'
m::text
'a'::mood || ''::text
point(1, 2) || ''::text
quote_literal(m)
to_jsonb(m)
to_json(ARRAY[m])
jsonb_build_object('m', ROW(m))
1 === 1
id === ANY ('{1}')
with_default(id)
greatest(r, 'b')
ARRAY[r] < '{b}'
ARRAY[ROW(r)] < ARRAY[ROW(r)]
'[a,b]'::ranked_range
ranked_range(r, r)
id ==== ANY ('{1,2,3,4,5,6,7,8,9,10}')
""".strip().splitlines()


def springs(server):
    return server.log().count("trap was sprung")


def test_no_user_code_runs_however_it_is_reached(db, server):
    db(TRAPS)
    slot = db.slot()
    db("INSERT INTO t VALUES (1, NULL, 1, '(1)', 'a', 'a')")
    sprung = springs(server)
    assert sprung > 0

    escaped = []
    for expression in TRAPPED:
        try:
            slot.peek(query=f"SELECT {expression} AS x FROM t", actions="insert")
            escaped.append(("accepted", expression))
        except psycopg2.errors.FeatureNotSupported as error:
            assert "function" in error.diag.message_primary, expression
        if sprung != (sprung := springs(server)):
            escaped.append(("ran", expression))
    assert escaped == []

    [event] = slot.read(query="SELECT c, c + 1 AS d, h, (h).x, m, stored FROM t WHERE m = 'a'")
    assert event["new"] == {"c": 1, "d": 2, "h": {"x": 1}, "x": 1, "m": "a", "stored": True}
    assert springs(server) == sprung


@pytest.mark.parametrize("expression, arm, disarm", [
    ("to_jsonb(m)", "CREATE CAST (mood AS json) WITH FUNCTION mood_json",
     "DROP CAST (mood AS json)"),
    ("id::plain", "ALTER DOMAIN plain ADD CONSTRAINT c CHECK (trap(VALUE))",
     "ALTER DOMAIN plain DROP CONSTRAINT c"),
    ("equal(id, 1)",
     "CREATE OR REPLACE FUNCTION equal(int, int) RETURNS bool IMMUTABLE RETURN trap($1)",
     "CREATE OR REPLACE FUNCTION equal(int, int) RETURNS bool IMMUTABLE LANGUAGE internal "
     "AS 'int4eq'"),
], ids=["cast", "domain", "function"])
def test_user_code_that_is_attached_in_mid_stream_does_not_run(db, server, expression, arm, disarm):
    query = f"SELECT {expression} AS x FROM t"
    db(TRAPS + f"DROP CAST (mood AS json); CREATE DOMAIN plain AS int; CREATE VIEW v AS {query}")
    slot = db.slot()
    for ddl in "SELECT", arm, disarm:
        db(ddl)
        db("INSERT INTO t (id, m) VALUES (1, 'a')")
    sprung = springs(server)
    assert [event["op"] for event in slot.peek(query=query, on_error="skip")] == [
        "insert", "stale", "skipped", "stale", "insert"]
    assert [event["op"] for event in slot.peek(views="v")] == ["insert", "stale", "stale", "insert"]
    assert springs(server) == sprung


def test_a_replication_role_gains_no_privilege_through_an_expression(db, slot):
    role = f"reader_{db.name}"
    db(f"""CREATE ROLE {role} LOGIN REPLICATION;
           CREATE SCHEMA private;
           CREATE FUNCTION private.f(text) RETURNS text IMMUTABLE STRICT
               LANGUAGE internal AS 'md5_text';
           REVOKE EXECUTE ON FUNCTION sha256(bytea) FROM PUBLIC;
           INSERT INTO t VALUES (1, 'x')""")
    slot = slot.through(db.session(role))
    for expression, sqlstate in [
            ("pg_read_file('PG_VERSION')", "0A000"), ("current_setting('data_directory')", "0A000"),
            ("set_config('role', 'postgres', false)", "0A000"), ("setval('s', 5)", "0A000"),
            ("query_to_xml('TABLE pg_authid', true, true, '')", "0A000"), ("lo_creat(-1)", "0A000"),
            ("ts_rewrite('a', 'SELECT 1')", "0A000"), ("pg_advisory_lock(1)", "0A000"),
            ("private.f(a)", "42501"), ("sha256(a::bytea)", "42501"), ("sha256('x')", "42501")]:
        assert refusal(slot, query=f"SELECT id, {expression} FROM t").sqlstate == sqlstate
    assert [event["new"] for event in slot.read(query="SELECT id, upper(a) FROM t")] == [
        {"id": 1, "upper": "X"}]


def test_deep_or_huge_rules_are_refused(slot):
    chain = "1" + "+1" * 500_000
    for query in (f"SELECT {chain} FROM t", f"SELECT {chain}", f"TABLE t LIMIT {chain}",
                  f"SELECT DISTINCT {chain} FROM t", "SELECT id" + "::int" * 200_000 + " FROM t",
                  "TABLE t" + " UNION TABLE t" * 70_000):
        assert refusal(slot, query=query).sqlstate == "54001", query[:30]
    assert refusal(slot, row_filter=f"true ORDER BY {chain}").sqlstate == "54001"
    for doubling in " BETWEEN false AND true)", " IN (id = 1, id = 2))":
        assert refusal(slot, row_filter="(" * 40 + "true" + doubling * 40).sqlstate == "54001"
    assert refusal(slot, row_filter="(" * 100_000 + "true" + ")" * 100_000).sqlstate == "42601"
    assert refusal(slot, row_filter="true" + " " * 2**20).sqlstate == "54000"
    assert refusal(slot, query="TABLE t;" * 10_001).sqlstate == "54000"
    assert refusal(slot, query="SELECT " + "*, " * 600 + "1 FROM t").sqlstate == "54011"


def test_long_but_flat_rules_work(db, slot):
    db("INSERT INTO t VALUES (1, '19999'), (4999, 'x'), (5000, 'x')")
    listed = ",".join(f"'{number}'" for number in range(20_000))
    assert [event["key"] for event in slot.peek(row_filter=f"a IN ({listed})", tables="t")] == [
        {"id": 1}]
    ored = " OR ".join(f"id = {number}" for number in range(2, 5000))
    assert [event["key"] for event in slot.peek(row_filter=ored)] == [{"id": 4999}]


def test_mangled_rules_are_refused_or_mean_what_the_select_means(db, slot):
    db("INSERT INTO t VALUES (1, 'x', '2020-01-01'), (2, NULL, NULL), (3, '7', 'infinity')")
    seeds = [query.split() for query in (
        "SELECT id , md5 ( a ) AS h FROM t WHERE id > 1 AND a IS NOT NULL",
        "SELECT * FROM ONLY t WHERE a IN ( 'x' , '7' ) OR id BETWEEN 2 AND 3",
        "SELECT CASE id WHEN 1 THEN 'a' ELSE a END , ( ARRAY [ id , 2 ] ) [ 1 ] FROM t x",
        "SELECT t . id :: text || 'a' COLLATE \"C\" , coalesce ( a , '' ) FROM public . t")]
    words = sorted({word for seed in seeds for word in seed}) + (
        "ROW NULL DEFAULT ANY ALL $1 $$ ' /* -- - % é GROUPING VARIADIC => at int unknown record "
        "cstring LIKE DISTINCT concat to_jsonb B'1' 1e999 xmlelement nullif").split()
    rng = random.Random(1)
    accepted = 0
    for _ in range(800 * SOAK):
        tokens = list(rng.choice(seeds))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(tokens))
            tokens[at:at + rng.randint(0, 1)] = rng.sample(words, rng.randint(0, 1))
        query = " ".join(tokens)
        try:
            events = slot.peek(query=query)
        except psycopg2.Error as error:
            assert error.pgcode and not error.pgcode.startswith("XX"), (query, error)
            continue
        try:
            expected = db.result(query + "\n")
        except psycopg2.errors.InternalError_:
            assert "unknown (" in query  # the server cannot output a column of that type
            continue
        accepted += 1
        assert [event["new"] for event in events] == expected, query
    assert accepted > 50
