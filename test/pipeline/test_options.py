"""Each option, its setting, and the refusal of bad ones."""

import base64

import psycopg2
import pytest

from harness.brief import brief, refused
from harness.database import Database

# For each option, a value that changes the output of "waiting".
EFFECTIVE = {"publications": "feed", "tables": "b", "exclude-tables": "b", "actions": "delete",
             "origin": "none", "messages": "on", "include-position": "on",
             "include-relations": "on", "big-numbers": "string", "batch": "on",
             "row-filter": "id > 1", "query": "TABLE b", "route-by": "id", "values": "text"}


@pytest.fixture(scope="module")
def waiting(server):
    """A slot that tests only peek at, or fail to read."""
    with Database(server) as db:
        db("""CREATE TABLE a (id bigint PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);
              CREATE PUBLICATION feed FOR TABLE a""")
        origin = db.value("SELECT current_database()")
        db("SELECT pg_replication_origin_create(%s)", origin)
        slot = db.slot()
        db("INSERT INTO a VALUES (1); INSERT INTO b VALUES (2); DELETE FROM a")
        db("SELECT pg_logical_emit_message(true, 'prefix', 'text')")
        db("SELECT pg_replication_origin_session_setup(%s)", origin)
        db("INSERT INTO a VALUES (3)")
        db("SELECT pg_replication_origin_session_reset()")
        db("SELECT pg_replication_origin_drop(%s)", origin)
        yield slot


@pytest.fixture
def reader(waiting):
    """The same through a new connection, which has not loaded the plugin."""
    session = waiting.db.session()
    yield waiting.through(session)
    session.connection.close()


@pytest.mark.parametrize("name", EFFECTIVE)
def test_a_setting_supplies_the_default(waiting, reader, name):
    expected = waiting.messages("peek", {name: EFFECTIVE[name]})
    assert expected and expected != waiting.messages("peek", {})
    assert waiting.messages("peek", {name.upper().replace("-", "_"): EFFECTIVE[name]}) == expected
    reader.session(f"SET filterdecode.{name.replace('-', '_')} = %s", EFFECTIVE[name])
    assert reader.messages("peek", {}) == expected


def test_an_option_overrides_its_setting(reader):
    reader.session("SET filterdecode.tables = 'a'; SET filterdecode.messages = 'nonsense'")
    assert brief(reader.peek(tables="b", messages="off")) == [("insert", "b", 2)]


def test_a_roles_settings_reach_a_walsender(db):
    role = f"{db.name}_reader"
    db(f"""CREATE TABLE t (id int); CREATE TABLE other (id int);
           CREATE ROLE {role} LOGIN REPLICATION; ALTER ROLE {role} SET filterdecode.tabels = 't'""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1); INSERT INTO other VALUES (2); DELETE FROM t")
    misspelt = slot.recvlogical(role)
    assert misspelt.stdout == b"" and b'"filterdecode.tables"' in misspelt.stderr

    db(f"""ALTER ROLE {role} RESET ALL; ALTER ROLE {role} SET filterdecode.tables = 't';
           ALTER ROLE {role} SET filterdecode.on_error = 'skip'""")
    output = slot.recvlogical(role).stdout
    assert b'"skipped"' in output and b"other" not in output


@pytest.mark.parametrize("loaded", [False, True])
def test_a_misspelt_setting_is_an_error_until_it_is_reset(reader, loaded):
    if loaded:
        reader.peek()
    reader.session("SET FilterDecode.publication = 'feed'")
    with refused("22023", "ublication", '"filterdecode.publications"'):
        reader.read()
    reader.session("RESET filterdecode.publication")
    assert len(reader.peek()) == 4


@pytest.mark.parametrize("loaded", [False, True])
def test_an_empty_rule_in_a_setting_is_not_taken_for_no_rule(reader, loaded):
    if loaded:
        reader.peek()
    reader.session("SET filterdecode.views = 'x'; RESET filterdecode.views")
    reader.session("BEGIN; SET LOCAL filterdecode.query = 'x'; COMMIT")
    reader.session("SET filterdecode.tables = ''; SET filterdecode.on_error = ''")
    with refused("22023", '"filterdecode.tables"', "RESET"):
        reader.read()
    reader.session("RESET filterdecode.tables")
    assert len(reader.peek()) == 4


@pytest.mark.parametrize("name, value", [("on_error", "skipp"), ("messages", "perhaps"),
                                         ("tables", " "), ("format", "xml")])
def test_a_bad_setting_is_named_as_the_setting(reader, name, value):
    reader.session(f"SET filterdecode.{name} = %s", value)
    with refused("22023", f'"filterdecode.{name}"'):
        reader.read()


@pytest.mark.parametrize("options, sqlstate, mention", [
    ({"publicatons": "feed"}, "22023", '"publications"'),
    ({"": "x"}, "22023", "unrecognized"),
    ({"publications": "fed"}, "42704", '"feed"'),
    ({"publications": '"FEED"'}, "42704", '"feed"'),
    ({"publications": "feed,"}, "42602", '"publications"'),
    ({"publications": '""'}, "42704", "CREATE PUBLICATION"),
    ({"publications": "feed", "publication_names": "feed"}, "42601", "more than once"),
    ({"tables": ["a", "b"]}, "42601", "more than once"),
    ({"tables": ""}, "22023", "empty"),
    ({"exclude-tables": " \n"}, "22023", "empty"),
    ({"actions": ""}, "22023", "empty"),
    ({"actions": "insert, updat"}, "22023", '"update"'),
    ({"actions": "insert update"}, "22023", "commas"),
    ({"on-error": "skipp"}, "22023", '"skip"'),
    ({"origin": "local"}, "22023", '"none"'),
    ({"big-numbers": "strings"}, "22023", '"string"'),
    ({"values": "txt"}, "22023", 'meant "text"'),
    ({"values": "text", "format": "pgoutput"}, "0A000", '"values"'),
    ({"values": "text", "format": "wal2json"}, "0A000", '"values"'),
    ({"tables": "\ufeff\r\n"}, "22023", "empty"),
    ({"batch": "aut"}, "22023", '"auto"'),
    ({"format": "jsn"}, "22023", '"json"'),
    ({"messages": ""}, "22023", '"on"'),
    ({"include-position": "2"}, "22023", '"include-position"'),
], ids=str)
def test_a_bad_option_is_refused_and_consumes_nothing(waiting, options, sqlstate, mention):
    with refused(sqlstate, mention):
        waiting.read(**options)
    assert len(waiting.peek()) == 4


@pytest.fixture(scope="module")
def named(server):
    """A slot in a database that has names to misspell."""
    with Database(server) as db:
        db("""CREATE TABLE "Orders2" (id int, "REGION" text); CREATE TABLE "T" ();
              CREATE TABLE items (id int); CREATE TABLE abc (); CREATE PUBLICATION "ALL_OF_IT" """)
        yield db.slot()


def hint_for(slot, options):
    with pytest.raises(psycopg2.Error) as error:
        slot.peek(**options)
    return error.value.diag.message_hint


@pytest.mark.parametrize("options, meant", [
    ({"tables": "Orders2"}, "Orders2"), ({"tables": "public.t"}, "T"), ({"tables": "t"}, "T"),
    ({"tables": "itmes"}, "items"), ({"tables": "pubilc.items"}, "public.items"),
    ({"publications": "ALL_OF_IT"}, "ALL_OF_IT"), ({"on-error": "STPO"}, "stop"),
    ({"tables": '"Orders2"', "route-by": "region"}, "REGION"), ({"ROW_FILTR": "x"}, "row-filter"),
    ({"format-version": "2", "include-xid": "on"}, "include-xids"),
], ids=str)
def test_a_near_name_is_suggested_whatever_its_case(named, options, meant):
    hint = hint_for(named, options)
    assert hint.startswith("Perhaps you meant") and meant in hint


@pytest.mark.parametrize("options", [
    {"zzzzqqqq": "1"}, {"x" * 500: "1"}, {"tables": "customers"}, {"tables": "public.xyz"},
    {"tables": "u"}, {"publications": "feed"}, {"format": "xml"}, {"actions": "merge"},
    {"tables": "items", "route-by": "tenant"},
], ids=lambda options: str(options)[:50])
def test_a_far_name_is_not_suggested(named, options):
    hint = hint_for(named, options)
    assert hint and "Perhaps" not in hint


def test_a_far_setting_is_not_suggested(reader):
    reader.session("SET filterdecode.tab = 'x'")
    assert hint_for(reader, {}) == "Remove it with RESET."


def test_spellings(waiting):
    assert waiting.peek(publication_names=" FEED ,\n feed") == waiting.peek(publications="feed")
    assert brief(waiting.peek(actions=" Delete,\n TRUNCATE ")) == [("delete", "a", 1)]
    assert len(waiting.peek(origin="ANY", on_error="Stop", format="JSON", batch="auto")) == 4
    for value in ["on", "TRUE", "yes", "1", "t"]:
        assert len(waiting.peek(messages=value)) == 5
    for value in ["off", "False", "no", "0", "f"]:
        assert len(waiting.peek(messages=value)) == 4


# As read from a file, each with an effect on the output.
MULTILINE = {"publications": "feed,\n feed\n", "tables": "a,\nONLY a\n", "views": "v,\nv\n",
             "exclude-tables": "b,\n*.other\n", "actions": "delete,\ntruncate\n",
             "row-filter": "-- not the first\nid > 1\n  AND true -- end\n", "route-by": "id\n",
             "query": "SELECT id -- the key\nFROM a\nWHERE id > 1;\nTABLE b;\n"}


def as_saved_on_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1", "WIN1251", "SQL_ASCII"])
def test_a_byte_order_mark_and_crlf_change_nothing(server, encoding):
    with Database(server, encoding) as db:
        db("""CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);
              CREATE PUBLICATION feed FOR TABLE a; CREATE VIEW v AS TABLE a""")
        slot = db.slot()
        db("INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (2); DELETE FROM a")

        def peek(name, content, *options):
            """Passes the bytes unconverted, as pg_recvlogical does."""
            value = "convert_from(%s, getdatabaseencoding())"
            if name.startswith("filterdecode."):
                return db.session().column(
                    f"""SELECT set_config(%s, {value}, true);
                        SELECT data FROM pg_logical_slot_peek_changes(%s, NULL, NULL)""",
                    name, content.encode(), slot.name)
            return db.column(f"""SELECT data FROM pg_logical_slot_peek_changes(
                                     %s, NULL, NULL, VARIADIC ARRAY[%s, {value}] || %s::text[])""",
                             slot.name, name, content.encode(), list(options))

        for name, text in MULTILINE.items():
            expected = peek(name, text)
            assert expected and expected != slot.messages("peek", {})
            assert peek(name, as_saved_on_windows(text)) == expected
            setting = "filterdecode." + name.replace("-", "_")
            assert peek(setting, as_saved_on_windows(text)) == expected

        hidden, wal2json = "public.b,\n*.other\n", ["format-version", "2"]
        expected = peek("filter-tables", hidden, *wal2json)
        assert '"table":"a"' in str(expected) and '"table":"b"' not in str(expected)
        assert peek("filter-tables", as_saved_on_windows(hidden), *wal2json) == expected

        output = slot.recvlogical(tables=as_saved_on_windows("b\n")).stdout
        assert b'"table":"b"' in output and b'"table":"a"' not in output


def test_origin_none_leaves_out_replicated_changes(waiting):
    assert brief(waiting.peek(origin="none")) == brief(waiting.peek())[:-1]


def test_positions(db):
    db("CREATE TABLE t (id int)")
    slot = db.slot()
    db("BEGIN; INSERT INTO t VALUES (1), (2); TRUNCATE t")
    xid, before = db("SELECT pg_current_xact_id()::xid::text::bigint, clock_timestamp()")[0]
    db("COMMIT")
    db("INSERT INTO t VALUES (3)")
    [(end,)] = db("""SELECT lsn::text FROM pg_logical_slot_peek_changes(%s, NULL, NULL)
                     WHERE data LIKE '%%commit%%' LIMIT 1""", slot.name)

    begin, *rows, commit, _, later, _ = slot.events(include_position="on")
    position = {"xid": xid, "lsn": end, "time": begin["time"]}
    assert begin == {"op": "begin", **position}
    assert commit == {"op": "commit", "xid": xid, "lsn": end}
    assert [{name: row[name] for name in position} for row in rows] == [position] * 3
    assert [row["seq"] for row in rows + [later]] == [1, 2, 3, 1]
    assert db.value("SELECT %s::timestamptz BETWEEN %s AND now()", begin["time"], before)


def test_a_relation_is_described_first_and_after_each_change_to_it(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, name varchar(9), secret text);
          CREATE PUBLICATION p FOR TABLE t (id, name)""")
    slot = db.slot()
    for number, ddl in enumerate(["SELECT", "ANALYZE t", "ALTER TABLE t ADD unpublished int",
                                  "ALTER TABLE t RENAME name TO title"]):
        db(f"{ddl}; INSERT INTO t VALUES ({number})")
    events = slot.read(publications="p", include_relations="on")
    assert [event["op"][0] for event in events] == list("riiisri")
    assert events[0] == {"op": "relation", "schema": "public", "table": "t", "key": ["id"],
                         "columns": [{"name": "id", "type": "integer"},
                                     {"name": "name", "type": "character varying(9)"}]}
    assert (events[4]["cause"], events[5]["columns"][1]["name"]) == ("column", "title")


def test_a_relation_is_described_again_when_it_gets_its_name_back(db):
    db("CREATE TABLE t (first int)")
    slot = db.slot()
    db("""INSERT INTO t VALUES (1); ALTER TABLE t RENAME TO aside; CREATE TABLE t (second int);
          INSERT INTO t VALUES (2); DROP TABLE t; ALTER TABLE aside RENAME TO t;
          INSERT INTO t VALUES (3)""")
    assert [event["columns"][0]["name"] for event in slot.read(include_relations="on")
            if event["op"] == "relation"] == ["first", "second", "first"]


def test_a_relation_is_described_once_while_others_come_and_go(db):
    db("CREATE TABLE t (id int)")
    slot = db.slot()
    db("""DO $$ BEGIN FOR n IN 1..300 LOOP
              INSERT INTO t VALUES (n);
              EXECUTE format('CREATE TABLE t%s AS SELECT 1; DROP TABLE t%1$s', n);
          END LOOP; END $$""")
    assert [event["table"] for event in slot.read(include_relations="on")
            if event["op"] == "relation"] == ["t"] + [f"t{n}" for n in range(1, 301)]


def test_messages(db):
    db("CREATE TABLE t (id int)")
    slot = db.slot()
    db("""BEGIN; SELECT pg_logical_emit_message(true, 'lost', '');
          SELECT pg_logical_emit_message(false, 'at "once"', E'é\\n'); ROLLBACK""")
    contents = [b"\x00", b"\xff\xfe", b"a\xc3", bytes(range(256))]
    for content in contents:
        db("SELECT pg_logical_emit_message(true, 'bytes', %s)", content)
    assert slot.messages("peek", {}) == []

    first, *rest = slot.events(messages="on", tables="t")
    assert first == {"op": "message", "prefix": 'at "once"', "transactional": False,
                     "content": "é\n"}
    assert [event["op"] for event in rest] == ["begin", "message", "commit"] * 4
    assert [base64.b64decode(event["content_base64"], validate=True)
            for event in rest[1::3]] == contents
