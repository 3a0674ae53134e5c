"""DDL that touches no table, or no stored value, and that an expression's result depends on."""

import pytest

from harness.brief import brief
from harness.live import LiveStream
from harness.server import MAJOR

SCHEMA = """
CREATE EXTENSION hstore; CREATE SCHEMA f;
CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (name text, n int);
CREATE TYPE addr AS (city text, m mood);
CREATE FUNCTION digest(text) RETURNS text IMMUTABLE STRICT LANGUAGE internal AS 'text_reverse';
CREATE TEXT SEARCH DICTIONARY words (TEMPLATE = simple);
CREATE TEXT SEARCH CONFIGURATION site (COPY = simple);
ALTER TEXT SEARCH CONFIGURATION site ALTER MAPPING FOR asciiword WITH words;
CREATE TABLE t (id int, name varchar(9), price numeric(4, 2), h hstore, a addr, m mood,
                config regconfig);
INSERT INTO t VALUES (1, 'the', 1, 'k => v', ('Oslo', 'sad'), 'sad', 'site');
"""
RENAME_LABEL = "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'"
STOP_WORDS = "ALTER TEXT SEARCH DICTIONARY words (StopWords = english)"
DROP_MAPPING = "ALTER TEXT SEARCH CONFIGURATION site DROP MAPPING FOR asciiword"


def migrate(db, expression, ddl):
    """Returns whether the result has changed, and the events under a view and under a query."""
    query = f"SELECT id, {expression} AS x FROM t"
    db(f"{SCHEMA} CREATE VIEW f.v AS {query}")
    before = db.result("TABLE f.v")
    slot = db.slot()
    db(ddl)
    return (db.result("TABLE f.v") != before,
            [brief(slot.peek(**rule, missing_ok="on"))
             for rule in [{"views": "f.v"}] + [{"query": query}] * ("'sad'" not in query)])


@pytest.mark.parametrize("expression, ddl", [
    ("(CASE WHEN id = 1 THEN 'sad'::mood END)::text", RENAME_LABEL),
    ("(a).m::text", RENAME_LABEL),
    ("(CASE WHEN id = 1 THEN 'glad' END)::mood = m",
     "ALTER TYPE mood RENAME VALUE 'glad' TO 'calm'; ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'"),
    ("to_jsonb(ROW(name, id)::pair)", "ALTER TYPE pair RENAME ATTRIBUTE n TO number"),
    ("ROW(name, id)::pair", "ALTER TYPE pair RENAME ATTRIBUTE n TO number"),
    ("digest(name)", """CREATE OR REPLACE FUNCTION digest(text) RETURNS text
                        IMMUTABLE STRICT LANGUAGE internal AS 'md5_text'"""),
    ("to_json(h)", "ALTER EXTENSION hstore DROP CAST (hstore AS json); DROP CAST (hstore AS json)"),
    ("to_tsvector('site', name)", DROP_MAPPING),
    ("to_tsvector('site', name)", STOP_WORDS),
    ("to_tsvector(config, name)", DROP_MAPPING),
    ("to_tsvector('site', 'the')", DROP_MAPPING),
    ("ts_lexize('words', name)", STOP_WORDS),
])
def test_a_changed_result_gives_stale(db, expression, ddl):
    has_changed, streams = migrate(db, expression, ddl)
    assert has_changed
    assert all(events == [("stale", "t")] for events in streams), streams


@pytest.mark.parametrize("expression, ddl", [
    ("m IN ('sad', 'glad')", RENAME_LABEL),
    ("(a).city", RENAME_LABEL),
    ("(a).city", "ALTER TYPE addr ADD ATTRIBUTE zip int"),
    ("digest(name)", "ALTER FUNCTION digest COST 5"),
    ("to_tsvector('english', name)", DROP_MAPPING),
])
def test_an_unchanged_result_gives_nothing(db, expression, ddl):
    has_changed, streams = migrate(db, expression, ddl)
    assert not has_changed
    assert not any(streams), streams


def test_a_column_that_case_tests_can_be_widened(db):
    db(SCHEMA)
    slot = db.slot()
    db("ALTER TABLE t ALTER name TYPE varchar(20), ALTER price TYPE numeric(9, 2)")
    assert slot.read(query="""SELECT CASE name WHEN 'the' THEN 1 END AS a,
                                     CASE price WHEN 1 THEN 1 END AS b FROM t""") == []


def test_a_composite_type_that_only_a_rule_uses_is_watched(db):
    db(SCHEMA)
    slot = db.slot()
    db("ALTER TYPE pair RENAME ATTRIBUTE n TO number")
    assert brief(slot.read(query="SELECT ROW(name, id)::pair AS x FROM t")) == [("stale", "t")]


@pytest.mark.parametrize("function, is_stale", [
    ("digest(name text) RETURNS text", True),
    ("digest(varchar) RETURNS text", True),
    ("unrelated(text) RETURNS text", False),
])
def test_a_procedural_function_matters_only_if_a_rule_comes_to_call_it(db, function, is_stale):
    db(SCHEMA)
    with LiveStream(db.slot(), query="SELECT id, digest(name) FROM t",
                    **{"on-error": "skip"}) as stream:
        db(f"""CREATE OR REPLACE FUNCTION {function} LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
               TRUNCATE t""")
        assert (("stale", "t") in brief(stream.transaction())) == is_stale


def test_a_cast_that_changes_no_bytes_can_change_the_result(db):
    db("CREATE TABLE t (id int); CREATE VIEW v AS SELECT id::text AS x FROM t")
    slot = db.slot()
    db("INSERT INTO t VALUES (-1)")
    db("CREATE OR REPLACE VIEW v AS SELECT id::oid::text AS x FROM t")
    db("INSERT INTO t VALUES (-1)")
    assert brief(slot.read(views="v")) == [
        ("insert", "t", "-1"), ("stale", "t"), ("insert", "t", "4294967295")]


@pytest.mark.parametrize("setup, rule", [
    ("CREATE PUBLICATION p FOR TABLE t WHERE (length(to_tsvector('site', name)) > 0)",
     {"publications": "p"}),
    *[("ALTER TABLE t ADD v tsvector GENERATED ALWAYS AS (to_tsvector('site', name)) VIRTUAL", {})]
    * (MAJOR >= 18),
])
def test_a_dictionary_is_watched_though_no_option_has_an_expression(db, setup, rule):
    db(SCHEMA + setup)
    slot = db.slot()
    db(STOP_WORDS)
    assert brief(slot.read(**rule)) == [("stale", "t")]


def test_a_schema_that_the_reader_may_no_longer_search_gives_stale(db):
    db(f"""CREATE ROLE {db.name}_reader LOGIN REPLICATION; CREATE TABLE t (name varchar);
           CREATE FUNCTION lower(varchar) RETURNS text IMMUTABLE RETURN 'ours'::text""")
    slot = db.slot().through(db.session(f"{db.name}_reader"))
    for ddl in ["GRANT CREATE ON SCHEMA public TO PUBLIC",
                "REVOKE ALL ON SCHEMA public FROM PUBLIC",
                "GRANT USAGE ON SCHEMA public TO PUBLIC"]:
        db(ddl)
        db("INSERT INTO t VALUES ('A')")
    assert brief(slot.read(query="SELECT lower(name) FROM t")) == [
        ("insert", "t", "ours"), ("stale", "t"), ("insert", "t", "a"),
        ("stale", "t"), ("insert", "t", "ours")]


def test_a_type_that_only_a_function_body_names_is_waited_for(db):
    db("""CREATE EXTENSION filterdecode; CREATE TABLE t (id int); CREATE DOMAIN amount AS int;
          CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1::Amount::int';
          SELECT filterdecode.set_feed('f', 'query', 'SELECT f(id) FROM t')""")
    slot = db.slot()
    for number, ddl in enumerate(["DROP DOMAIN amount", "CREATE DOMAIN amount AS int"]):
        db(ddl)
        db(f"INSERT INTO t VALUES ({number})")
    assert brief(slot.read(feed="f")) == [("stale", "t"), ("stale", "t"), ("insert", "t", 1)]
