"""SQL functions are inlined, functions that run queries fail cleanly, and none waits for a lock."""

import psycopg2
import pytest

from harness.database import changes, parse_json


@pytest.fixture
def slot(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, a text); CREATE TABLE other (id int);
          ALTER TABLE t REPLICA IDENTITY FULL""")
    return db.slot()


def new_rows(events):
    return [event["new"] for event in events]


def streamed(slot, **options):
    result = slot.recvlogical(**options)
    assert result.returncode == 0, result.stderr
    return changes([parse_json(line) for line in result.stdout.splitlines()])


def test_a_replaced_function_applies_from_its_place_in_the_stream(db):
    db("""CREATE TABLE t (id int PRIMARY KEY);
          CREATE FUNCTION inner_step(int) RETURNS int IMMUTABLE RETURN $1 + 1;
          CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT inner_step($1)';
          CREATE VIEW v AS SELECT id, f(id) FROM t""")
    slot = db.slot()
    db("""INSERT INTO t VALUES (1);
          CREATE OR REPLACE FUNCTION inner_step(int) RETURNS int IMMUTABLE RETURN $1 * 100;
          INSERT INTO t VALUES (2)""")
    for rule in {"query": "SELECT id, f(id) FROM t"}, {"views": "v"}:
        assert [event["new"]["f"] for event in slot.peek(**rule) if "new" in event] == [2, 200]


@pytest.mark.parametrize("definition, named", [
    ("LANGUAGE sql AS 'SELECT id FROM other'", "sql function f"),
    ("BEGIN ATOMIC SELECT id FROM other; END", "sql function f"),
    ("LANGUAGE sql AS 'SELECT (SELECT id FROM other)'", "a subquery"),
    ("RETURN (SELECT id FROM other)", "a subquery"),
    ("LANGUAGE sql AS 'SELECT 1 WHERE $1 > 0'", "sql function f"),
    ("BEGIN ATOMIC SELECT 1 LIMIT 0; END", "sql function f"),
    ("LANGUAGE sql AS 'SELECT 1; SELECT 2'", "sql function f"),
    ("LANGUAGE sql AS 'SELECT f($1)'", "sql function f"),
    ("LANGUAGE sql AS 'SELECT count(*)::int'", "aggregate function"),
    ("RETURN (random() * $1)::int", "volatile function random"),
    ("LANGUAGE sql AS $$ SELECT 'today'::date - '2000-01-01' $$", "changing literal"),
    ("SET TimeZone = 'Asia/Tokyo' RETURN $1", "sql function f"),
])
def test_a_body_that_is_not_one_safe_expression_is_refused_without_a_lock(db, slot, definition,
                                                                          named):
    db(f"CREATE FUNCTION f(int) RETURNS int IMMUTABLE {definition}")
    db.session()("BEGIN; LOCK other")
    db("SET lock_timeout = '1s'")
    for call in "f(id)", "f(1)":
        with pytest.raises(psycopg2.errors.FeatureNotSupported, match=named) as raised:
            slot.peek(query=f"SELECT {call} FROM t")
        assert "SQL function f(integer)" in raised.value.diag.context


def test_an_argument_that_the_body_ignores_is_still_checked(db, slot):
    db("CREATE FUNCTION f(bigint) RETURNS int RETURN 1")
    with pytest.raises(psycopg2.errors.FeatureNotSupported, match="aggregate"):
        slot.peek(query="SELECT f(count(*)) FROM t")


def test_inlining_cannot_exhaust_memory(db, slot):
    db("CREATE FUNCTION f0(int) RETURNS int RETURN $1 + $1")
    for n in range(1, 30):
        db(f"CREATE FUNCTION f{n}(int) RETURNS int RETURN f{n - 1}(1) + f{n - 1}(2)")
    for call in "f0(" * 40 + "id" + ")" * 40, "f29(id)":
        with pytest.raises(psycopg2.errors.StatementTooComplex):
            slot.peek(query=f"SELECT {call} FROM t")


def test_an_inlined_function_needs_execute(db, slot):
    role = f"reader_{db.name}"
    db(f"""CREATE ROLE {role} LOGIN REPLICATION; CREATE FUNCTION f(int) RETURNS int RETURN $1;
           REVOKE EXECUTE ON FUNCTION f FROM PUBLIC""")
    with pytest.raises(psycopg2.errors.InsufficientPrivilege, match="function f"):
        slot.through(db.session(role)).peek(query="SELECT f(id) FROM t")


def test_a_c_function_that_runs_a_query_fails_alike_in_both_interfaces(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, a text); CREATE TABLE other (id int);
          CREATE FUNCTION run(text, bool, bool, text) RETURNS xml IMMUTABLE STRICT
              LANGUAGE internal AS 'query_to_xml';
          CREATE VIEW v AS SELECT id, run(a, true, true, '') FROM t""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 'TABLE public.other'), (2, 'SELECT 1')")
    with pytest.raises(psycopg2.errors.FeatureNotSupported, match="runs a query"):
        slot.peek(query="SELECT run('TABLE public.other', true, true, '') FROM t")
    polled = slot.peek(views="v", on_error="skip")
    assert [(event["op"], event["sqlstate"]) for event in polled] == [("skipped", "0A000")] * 2

    locker = db.session()
    locker("BEGIN; LOCK other")
    with pytest.raises(psycopg2.errors.LockNotAvailable):
        slot.peek(views="v")
    locker("ROLLBACK")
    assert db.value("SHOW lock_timeout") == "0"
    assert streamed(slot, views="v", on_error="skip") == polled


def test_no_expression_waits_for_the_lock_on_a_composite_type(db):
    db("""CREATE TYPE zip AS (code text); CREATE TYPE address AS (city text, zip zip);
          CREATE TABLE t (id int PRIMARY KEY, home address, past address[]);
          CREATE FUNCTION at_city(text) RETURNS address LANGUAGE sql AS 'SELECT ROW($1, NULL)';
          CREATE FUNCTION city(a address) RETURNS text LANGUAGE sql AS 'SELECT a.city'""")
    values = ["(home).city", "(home).zip.code", "home = past[1]", "home IS NOT NULL",
              "home < '(M,)'::address", "home::text", "to_jsonb(past)", "greatest(home, past[1])",
              "(ROW(id::text, NULL)::address).city", "(at_city(id::text)).city",
              "city(ROW(id::text, NULL))", "('(' || id || ')')::zip::text", "ROW(home)::text",
              "home = ANY (past)"]
    queries = [f"SELECT id, {value} AS x FROM t" for value in values]
    for number, query in enumerate(queries):
        db(f"CREATE VIEW v{number} AS {query}")
    slot = db.slot()
    db("""INSERT INTO t VALUES (1, '(Lima,"(15001)")', '{"(Oslo,)"}')""")
    expected = [db.result(query) for query in queries]

    db.session()("""BEGIN; ALTER TYPE address ADD ATTRIBUTE x int;
                    ALTER TYPE zip ADD ATTRIBUTE x int""")
    for number, query in enumerate(queries):
        for rule in {"query": query}, {"views": f"v{number}"}:
            reader = db.session(options="-c lock_timeout=1s")
            assert new_rows(slot.through(reader).peek(**rule)) == expected[number], rule
            reader.connection.close()


POSTGIS_ALLOWED = [
    "ST_AsText(ST_SnapToGrid(geom, 0.1))", "ST_X(geom)", "ST_GeoHash(geom, 5)",
    "ST_DWithin(geom, ST_SetSRID(ST_MakePoint(13, 52), 4326), 1)", "ST_AsGeoJSON(geom)",
    "geom && ST_MakeEnvelope(13, 52, 14, 53, 4326)", "ST_AsText(ST_Centroid(ST_Buffer(geom, 1)))",
    "ST_Within(geom, 'SRID=4326;POLYGON((0 0,0 60,20 60,20 0,0 0))')", "ST_AsText(geog)",
    "ST_Y(geog::geometry)", "ST_AsText(geom::geography)"]
POSTGIS_REFUSED = [
    "ST_DWithin(geog, 'POINT(13 52)', 90000)", "ST_AsText(ST_Transform(geom, 3857))",
    "ST_Distance(geog, 'POINT(13 52)')", "ST_Area(geog)", "ST_Intersects(geog, geog)",
    "ST_DistanceSphere(geom, geom)", "ST_AsGML(geom)", "geom::jsonb"]


def test_postgis_works_unless_it_reads_spatial_ref_sys(db):
    if not db("SELECT 1 FROM pg_available_extensions WHERE name = 'postgis'"):
        pytest.skip("PostGIS is installed only for a server that comes from apt")
    db("""CREATE EXTENSION postgis;
          CREATE TABLE t (id int PRIMARY KEY, geom geometry, geog geography)""")
    slot = db.slot()
    for number, value in enumerate(POSTGIS_REFUSED):
        with pytest.raises(psycopg2.errors.FeatureNotSupported, match="GENERATED ALWAYS"):
            slot.peek(query=f"SELECT {value} FROM t")
        kind = db.value(f"SELECT pg_typeof((SELECT {value} FROM t))::text")
        db(f"ALTER TABLE t ADD g{number} {kind} GENERATED ALWAYS AS ({value}) STORED")

    db("INSERT INTO t VALUES (1, 'SRID=4326;POINT(13.41 52.52)', 'POINT(13.41 52.52)')")
    columns = [f"{value} AS c{number}" for number, value in enumerate(POSTGIS_ALLOWED)]
    columns += [f"g{number}" for number in range(len(POSTGIS_REFUSED))]
    query = f"SELECT id, {', '.join(columns)} FROM t"
    assert new_rows(slot.peek(query=query)) == db.result(query)
    assert new_rows(streamed(slot, query=query.replace("'", "$q$"))) == db.result(query)
