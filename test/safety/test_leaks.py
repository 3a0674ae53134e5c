"""What a rule hides appears in no event, error, warning or line of the server's log."""

import psycopg2
import pytest

MARKER = "zqxhidden"
SCHEMA = """
CREATE TABLE t (id int PRIMARY KEY, tenant int, shown text, secret text, doc jsonb);
ALTER TABLE t ALTER shown SET STORAGE EXTERNAL, ALTER secret SET STORAGE EXTERNAL;
CREATE TABLE other (a text);
CREATE TYPE kind AS ENUM ('a');
"""
WRITES = f"""
INSERT INTO t VALUES (1, 1, 'visible', '{MARKER}', '"{MARKER}"'),
                     (2, 2, '{MARKER}', '{MARKER}', NULL),
                     (3, NULL, '{MARKER}', NULL, NULL),
                     (4, 1, repeat('visible', 500), repeat('{MARKER}', 500), NULL);
INSERT INTO other VALUES ('{MARKER}');
UPDATE t SET secret = secret || '!' WHERE id < 4;
UPDATE t SET tenant = 2, shown = '{MARKER}' WHERE id = 1;
UPDATE t SET tenant = 1, shown = 'visible' WHERE id = 2;
UPDATE t SET tenant = 2 WHERE id = 4;
UPDATE t SET tenant = 1 WHERE id = 4;
UPDATE t SET id = id + 10;
DELETE FROM t;
TRUNCATE t
"""
FORMATS = [{"include_relations": True, "include_position": True},
           {"format": "wal2json", "format-version": 1}, {"format": "wal2json", "format-version": 2},
           {"format": "debezium"}, {"format": "debezium-framed"},
           {"proto_version": 1}, {"proto_version": 1, "binary": True}]


def everything_said(slot, **options):
    """The output, the error and the notices, at the most talkative settings."""
    slot.session("SET client_min_messages = debug5; SET log_min_messages = debug1")
    try:
        said = [bytes(data).decode("latin-1") for data in slot.messages("peek_binary", options)]
    except psycopg2.Error as error:
        assert error.pgcode
        said = [error.pgcode, error.pgerror, str(error.diag.context)]
    slot.session("RESET client_min_messages; RESET log_min_messages")
    said += slot.session.connection.notices
    slot.session.connection.notices.clear()
    return "\n".join(said)


def assert_hidden(text):
    assert MARKER not in text and MARKER.encode().hex() not in text


@pytest.mark.parametrize("identity", ["DEFAULT", "USING INDEX wide", "FULL", "NOTHING"])
def test_hidden_rows_and_columns_stay_hidden(db, server, identity):
    query = "SELECT id, shown, md5(secret) AS digest FROM t WHERE tenant = 1"
    db(SCHEMA + f"""
       ALTER TABLE t ADD tag text NOT NULL DEFAULT '{MARKER}';
       CREATE UNIQUE INDEX wide ON t (id, tag);
       ALTER TABLE t REPLICA IDENTITY {identity};
       CREATE VIEW v AS {query}""")
    slot = db.slot()
    db(WRITES)
    logged = len(server.log())

    assert MARKER in everything_said(slot, on_error="skip")
    variants = FORMATS + [{"upsert": True}, {"skip_unchanged": True}, {"route_by": "id"}]
    for rule in ({"query": query}, {"views": "v"},
                 {"query": "SELECT id, shown FROM t", "row_filter": "tenant = 1"}):
        for variant in variants:
            assert_hidden(everything_said(slot, **rule, **variant))
            said = everything_said(slot, on_error="skip", **rule, **variant)
            assert "visible" in said, said
            assert_hidden(said)
    assert_hidden(server.log()[logged:])


@pytest.mark.parametrize("where", ["SELECT id, {} AS x FROM t",
                                   "SELECT id FROM t WHERE ({}) IS NOT NULL"],
                         ids=["output", "filter"])
def test_an_expression_that_raises_does_not_quote_its_input(db, server, where):
    db(SCHEMA)
    slot = db.slot()
    db(f"""INSERT INTO t VALUES (1, 1, '', '{MARKER}', '{{"a": "{MARKER}"}}')""")
    for expression in ("secret::int", "secret::uuid", "secret::kind", "secret::jsonb",
                       "(doc ->> 'a')::numeric", "('{' || secret)::text[]",
                       "decode('', secret)", "convert_to('', secret::name)",
                       "'2020-01-01'::timestamp AT TIME ZONE secret",
                       "date_trunc(secret, '2020-01-01'::timestamp)", "parse_ident(secret || ' .')",
                       "jsonb_set('[1]', ARRAY[secret], '1')",
                       "to_tsquery('simple', secret || ' &')"):
        with pytest.raises(psycopg2.Error, match=MARKER):
            db(where.format(expression))
        logged = len(server.log())
        query = where.format(expression)
        for variant in FORMATS:
            stopped = everything_said(slot, query=query, **variant)
            skipped = everything_said(slot, query=query, on_error="skip", **variant)
            assert "an expression of the rule failed" in stopped and "skipped" in skipped
            assert_hidden(stopped + skipped)
        assert_hidden(server.log()[logged:])


def test_a_functions_notices_are_silenced_as_they_may_quote_its_input(db):
    db(SCHEMA)
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 1, '', '')")
    query = "SELECT id, to_tsquery('simple', secret) IS NULL AS x FROM t"
    db(query)
    assert "text-search query" in "".join(db.connection.notices)
    db.connection.notices.clear()
    assert "text-search query" not in everything_said(slot, query=query)


def test_renames_and_swaps_reveal_nothing(db):
    """What shows goes by the names at the change, so the marker is always under another."""
    db(SCHEMA + "CREATE TABLE twin (LIKE t INCLUDING ALL)")
    slot = db.slot()
    swap = """ALTER TABLE t RENAME shown TO swapping; ALTER TABLE t RENAME secret TO shown;
              ALTER TABLE t RENAME swapping TO secret"""
    db(f"""{swap}; INSERT INTO t (id, tenant, shown, secret) VALUES (1, 1, 'one', '{MARKER}');
           {swap}; ALTER TABLE t RENAME TO away; ALTER TABLE twin RENAME TO t;
           INSERT INTO away VALUES (2, 1, '{MARKER}', '{MARKER}'), (3, 2, '{MARKER}', '');
           INSERT INTO t VALUES (4, 1, 'four', '{MARKER}'), (5, 2, '{MARKER}', '');
           ALTER TABLE t RENAME TO twin; ALTER TABLE away RENAME TO t""")
    events = slot.read(query="SELECT id, shown FROM t WHERE tenant = 1")
    assert MARKER not in str(events)
    assert [(event["table"], event.get("cause") or event["new"]) for event in events] == [
        ("t", "column"), ("t", {"id": 1, "shown": "one"}),
        ("t", "rename"), ("t", {"id": 4, "shown": "four"}), ("t", "rename")]
