"""Any name can be streamed, and any text as an option gives a stream or a clear error."""

import psycopg2
import pytest
from hypothesis import HealthCheck, example, given, settings, strategies as st

from harness.database import Database
from harness.soak import SOAK

OPTIONS = ["publications", "tables", "exclude-tables", "actions", "on-error", "origin", "messages",
           "include-position", "include-relations", "big-numbers", "batch", "format",
           "values"]


def fuzz(examples):
    return settings(max_examples=examples * SOAK, derandomize=True, deadline=None, database=None,
                    suppress_health_check=list(HealthCheck))


def pieces(*choices):
    anything = st.characters(min_codepoint=1, blacklist_categories=["Cs"])
    return st.lists(st.one_of(st.sampled_from(choices), st.sampled_from(choices), anything),
                    min_size=1, max_size=7).map("".join)


@pytest.fixture(scope="module")
def slot(server):
    with Database(server) as db:
        db("""CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION t FOR TABLE t;
              SET client_min_messages = error""")
        slot = db.slot()
        db("INSERT INTO t VALUES (1)")
        yield slot


junk = pieces("t", "T", "public", '"', '""', ",", ".", "*", " ", "\n", "only ", "%s", "%n", "\\",
              "insert", "on", "é" * 40, "x" * 300)


@fuzz(200)
@given(st.one_of(st.sampled_from(OPTIONS[:4]), st.sampled_from(OPTIONS), junk), junk)
def test_junk_gives_a_stream_or_an_error_with_a_hint(slot, name, value):
    try:
        lines = slot.messages("peek", {name: value})
    except psycopg2.Error as error:
        assert error.pgcode in ("22023", "42602", "42704", "42P01"), error
        assert error.diag.message_hint
    else:
        assert name in OPTIONS and (lines or name in ("exclude-tables", "actions"))


@fuzz(150)
@given(st.lists(st.sampled_from(["t", "T", '"t"', '"T"', "public", "PUBLIC", '"public"', ".", ".",
                                 " ", "\n", '"']), min_size=1, max_size=5).map("".join))
def test_a_name_means_what_it_does_in_sql(slot, text):
    def attempt(function):
        try:
            return function()
        except psycopg2.Error:
            return None
    names_t = attempt(lambda: slot.db.value("SELECT parse_ident(%s)", text)) in (
        ["t"], ["public", "t"])
    assert bool(attempt(lambda: slot.peek(tables=text))) == names_t


@fuzz(12)
@given(pieces('"', "'", "\\", "\n", "\x01", ",", ".", "*", " ", "%s", ";--", "表", "Я", "😀"))
@example("*")
@example("only t")
@example("é" * 40)
def test_any_name_can_be_streamed(slot, name):
    db, quoted = slot.db, '"' + name.replace('"', '""') + '"'
    if name in ("t", "public"):
        return
    table, stored = f"{quoted}.{quoted}", db.value("SELECT %s::text::name", name)
    db(f"""CREATE SCHEMA {quoted}; CREATE TABLE {table} ({quoted} text PRIMARY KEY);
           CREATE PUBLICATION {quoted} FOR TABLE {table} ({quoted}) WHERE ({quoted} <> '')""")
    own = db.slot()
    db(f"INSERT INTO {table} VALUES ('v'); TRUNCATE {table}")
    try:
        where = {"schema": stored, "table": stored}
        for options in [{"publications": quoted}, {"tables": table}, {"tables": f"{quoted}.*"},
                        {"tables": f"*.{quoted}"}]:
            assert own.peek(include_relations="on", **options) == [
                {"op": "relation", **where, "columns": [{"name": stored, "type": "text"}],
                 "key": [stored]},
                {"op": "insert", **where, "key": {stored: "v"}, "new": {stored: "v"}},
                {"op": "truncate", **where}]
        assert own.peek(exclude_tables=table) == []
        assert not any("\n" in line for line in own.messages("peek", {}))
    finally:
        db("SELECT pg_drop_replication_slot(%s)", own.name)
        db(f"DROP PUBLICATION {quoted}; DROP SCHEMA {quoted} CASCADE")
