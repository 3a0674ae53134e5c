"""The wal2json format on every major: its text, its options, and rules in it."""

import psycopg2
import pytest

from harness.database import parse_json

V1 = {"format_version": 1}
V2 = {"format_version": 2, "include_transaction": 0}
EVERYTHING = dict.fromkeys(["include_pk", "include_default", "include_not_null",
                            "include_column_positions", "include_type_oids"], 1)


@pytest.fixture
def slot(db):
    db("CREATE TABLE t (id int PRIMARY KEY, note varchar(9) DEFAULT 'none')")
    return db.slot()


def documents(slot, **options):
    return [parse_json(text) for text in slot.messages("peek", options)]


def changes_v1(slot, **options):
    return [change for document in documents(slot, **V1, **options)
            for change in document["change"]]


def values(columns):
    return {column["name"]: column["value"] for column in columns}


def test_format_1_text(db, slot):
    db("INSERT INTO t VALUES (1); UPDATE t SET id = 2, note = NULL; DELETE FROM t; TRUNCATE t")
    db("CREATE TABLE unused ()")
    row = ('"schema":"public","table":"t","columnnames":["id","note"],'
           '"columntypes":["integer","character varying(9)"],"columnvalues":')
    key = '"oldkeys":{"keynames":["id"],"keytypes":["integer"],"keyvalues":'
    chunks = ['{"change":[',
              '{"kind":"insert",' + row + '[1,"none"]}',
              ',{"kind":"update",' + row + '[2,null],' + key + '[1]}}',
              ',{"kind":"delete","schema":"public","table":"t",' + key + '[2]}}',
              ']}']
    assert slot.messages("peek", {"format": "wal2json"}) == ["".join(chunks), '{"change":[]}']
    assert slot.messages("peek", {**V1, "write-in-chunks": 1}) == chunks + ['{"change":[', ']}']


def test_format_2_text(db, slot):
    db("INSERT INTO t VALUES (1); DELETE FROM t; TRUNCATE t")
    table = '"schema":"public","table":"t"'
    key = '{"name":"id","type":"integer","value":1}'
    assert slot.messages("peek", {"format-version": 2}) == [
        '{"action":"B"}',
        '{"action":"I",' + table + ',"columns":[' + key
        + ',{"name":"note","type":"character varying(9)","value":"none"}]}',
        '{"action":"D",' + table + ',"identity":[' + key + ']}',
        '{"action":"T",' + table + '}',
        '{"action":"C"}']


def test_positions_are_those_of_test_decoding(db, slot):
    reference = db.slot("test_decoding")
    db("INSERT INTO t VALUES (1); SELECT pg_logical_emit_message(true, 'p', 'm'); TRUNCATE t")
    _, *changes, (end, xid) = db("SELECT lsn, xid::text::int FROM "
                                 "pg_logical_slot_get_changes(%s, NULL, NULL)", reference.name)
    begin, *events, commit = documents(slot, format_version=2, include_lsn=1, include_xids=1)
    assert [(event["lsn"], event["xid"]) for event in events] == changes
    assert begin["nextlsn"] == commit["nextlsn"] == end and begin["lsn"] == commit["lsn"]
    [whole] = documents(slot, **V1, include_lsn=1, include_xids=1)
    assert (whole["nextlsn"], whole["xid"]) == (end, xid)


def test_numbers_as_strings(db):
    db("CREATE TABLE n (a int2, b int4, c int8, d oid, e real, f float8, g numeric, h bool)")
    slot = db.slot()
    rows = [["-1", "-2", "9007199254740993", "4294967295", "0.1", "1e+100", "1.50", True],
            [None] * 4 + ["NaN", "Infinity", "-Infinity", False]]
    db("INSERT INTO n VALUES %s, %s", *map(tuple, rows))
    option = {"numeric_data_types_as_string": 1}
    assert [change["columnvalues"] for change in changes_v1(slot, **option)] == rows
    assert [list(values(event["columns"]).values())
            for event in documents(slot, **V2, **option)] == rows
    assert changes_v1(slot)[1]["columnvalues"] == [None] * 7 + [False]


@pytest.mark.parametrize("settings", [
    "SET TimeZone = 'UTC'", "SET TimeZone = 'America/New_York'", "SET TimeZone = 'Asia/Kolkata'",
    "SET TIME ZONE -100", "SET DateStyle = 'German'; SET extra_float_digits = -2"])
def test_values_follow_the_connection(db, settings):
    db("CREATE TABLE v (a timestamptz, b timestamp, c date, d float8, e real, f jsonb)")
    slot = db.slot()
    db("INSERT INTO v SELECT t, t, t, 1 / 3.0, 2 / 3.0, jsonb_build_object('t', ARRAY[t]) "
       "FROM unnest('{2024-01-01 01:02:03.40, 2024-07-01, 1800-01-01, 0001-01-01, "
       "9999-12-31 23:00, 294276-12-31 23:00, -infinity}'::timestamptz[]) t")
    db(settings)
    assert ([tuple(change["columnvalues"])
             for change in changes_v1(slot, numeric_data_types_as_string=1)]
            == db("SELECT a::text, b::text, c::text, d::text, e::text, f::text FROM v"))


def test_format_1_has_pk_under_any_identity(db, slot):
    db("ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1); DELETE FROM t")
    assert ([change["pk"] for change in changes_v1(slot, include_pk=1)]
            == [{"pknames": ["id"], "pktypes": ["integer"]}] * 2)


def test_format_1_message_after_a_longer_transaction(db, slot):
    db("INSERT INTO t VALUES (1), (2)")
    db("SELECT pg_logical_emit_message(false, 'p', 'm')")
    db("INSERT INTO t VALUES (3)")
    assert documents(slot, **V1)[1] == {"change": [
        {"kind": "message", "transactional": False, "prefix": "p", "content": "m"}]}


def test_options_without_a_value(db, slot):
    db("INSERT INTO t VALUES (1)")
    command = slot.recvlogical_command
    slot.recvlogical_command = lambda *args: command(*args) + [
        "-oformat-version", "-oinclude-pk", "-oactions", "-ofilter-tables=*.*", "-ofilter-tables"]
    _, insert, _ = map(parse_json, slot.recvlogical().stdout.splitlines())
    assert insert["pk"] == [{"name": "id", "type": "integer"}]


@pytest.mark.parametrize("options, tables", [
    ({"add_tables": r" public.t , *.a\ b\,c\.d"}, ["t", "a b,c.d"]),
    ({"add_tables": r"public.\*"}, ["*"]),
    ({"add_tables": ["public.t", "no.such"]}, []),
    ({"add_tables": ""}, []),
    ({"filter_tables": ["*.t", r"*.\*", "PUBLIC.*"]}, ["a b,c.d"]),
    ({"add_tables": "public.*", "filter_tables": "*.t", "exclude_tables": '"*"'}, ["a b,c.d"]),
    ({"actions": ""}, [])])
def test_table_lists(db, slot, options, tables):
    db('INSERT INTO t VALUES (1); CREATE TABLE "a b,c.d" AS SELECT 1; '
       'CREATE TABLE "*" AS SELECT 1')
    assert [event["table"] for event in documents(slot, **V2, **options)] == tables


@pytest.mark.parametrize("name, value, sqlstate", [
    ("format-version", "3", "0A000"), ("format-version", "0", "0A000"),
    ("format-version", "two", "22023"), ("include-lsn", "maybe", "22023"),
    ("include-unchanged-toast", "1", "42602"), ("actions", "insert, merge", "22023"),
    ("add-tables", "t", "42602"), ("add-tables", "a.b c.d", "42602"),
    ("filter-tables", "a.b,", "42602"), ("filter-tables", "a\\", "42602"),
    ("add-msg-prefixes", "a,,b", "42602"), ("include-lsns", "1", "22023"),
    ("upsert", "on", "0A000")])
def test_bad_options(slot, name, value, sqlstate):
    with pytest.raises(psycopg2.Error) as error:
        slot.messages("peek", {"format": "wal2json", name: value})
    assert error.value.pgcode == sqlstate
    assert name in error.value.diag.message_primary and error.value.diag.message_hint


def test_message_filters_and_settings(db, slot):
    db("SELECT pg_logical_emit_message(true, p, '') FROM unnest('{a,b,c}'::text[]) p;"
       "INSERT INTO t VALUES (1)")

    def seen(**options):
        return [event.get("prefix", "row") for event in documents(slot, **V2, **options)]
    assert seen() == ["a", "b", "c", "row"]
    assert seen(add_msg_prefixes="a, b", filter_msg_prefixes="b") == ["a", "row"]
    assert seen(messages="off") == ["row"]
    db("SET filterdecode.messages = off; SET filterdecode.actions = 'delete'")
    assert seen() == []
    assert seen(messages="on", actions="insert") == ["a", "b", "c", "row"]


def test_filter_origins(db, slot):
    origin = db.value("SELECT pg_replication_origin_create('far')")
    db("SELECT pg_replication_origin_session_setup('far')")
    db("INSERT INTO t VALUES (1)")
    db("SELECT pg_replication_origin_session_reset()")
    db("SELECT pg_replication_origin_drop('far')")
    db("INSERT INTO t VALUES (2)")
    for hidden, left in [("0, far", [origin, 0]), (f"999, {origin}", [0])]:
        events = documents(slot, **V2, include_origin=1, filter_origins=hidden)
        assert [event["origin"] for event in events] == left


def test_no_identity_is_only_a_warning(db, slot):
    db("CREATE TABLE loose AS SELECT 1 AS n; UPDATE loose SET n = 2; DELETE FROM loose")
    assert [change["kind"] for change in changes_v1(slot)] == ["insert"]
    assert ["no replica identity" in warning for warning in db.take_warnings()] == [True, True]


def test_other_rejections_follow_on_error(db, slot):
    db("INSERT INTO t VALUES (0), (1), (0 - 1)")
    query = "SELECT id, 1 / id AS inverse FROM t"
    with pytest.raises(psycopg2.errors.DivisionByZero):
        changes_v1(slot, query=query)
    kept = changes_v1(slot, query=query, on_error="skip")
    assert [change["columnvalues"] for change in kept] == [[1, 1], [-1, -1]]
    assert len(db.take_warnings()) == 1


@pytest.mark.parametrize("version", [1, 2])
def test_masks_hold_everywhere(db, version):
    db("CREATE TABLE people (id int, secret_key text DEFAULT 'secret 1', "
       "email text NOT NULL DEFAULT 'secret 2', town text DEFAULT 'Oslo', "
       "PRIMARY KEY (id, secret_key)); ALTER TABLE people REPLICA IDENTITY FULL")
    slot = db.slot()
    db("INSERT INTO people VALUES (1); UPDATE people SET email = 'secret 3'; DELETE FROM people")
    options = {"format_version": version, **EVERYTHING,
               "query": "SELECT id, md5(email) AS email, town FROM people"}
    assert "secret" not in "".join(slot.messages("peek", options))

    old = {"id": 1, "email": db.value("SELECT md5('secret 2')"), "town": "Oslo"}
    if version == 1:
        update = documents(slot, **options)[0]["change"][1]
        assert dict(zip(update["oldkeys"]["keynames"], update["oldkeys"]["keyvalues"])) == old
        assert update["columndefaults"] == [None, None, "'Oslo'::text"]
        assert update["columnoptionals"] == [False, True, True]
        assert update["columnpositions"] == [1, 2, 3]
        assert "pk" not in update
    else:
        update = documents(slot, **options)[2]
        assert values(update["identity"]) == old
        assert [column["default"] for column in update["columns"]] == [None, None, "'Oslo'::text"]
        assert update["pk"] == []


def test_a_renamed_key_under_a_root(db):
    db("CREATE TABLE root (a text DEFAULT 'x', id int PRIMARY KEY) PARTITION BY RANGE (id);"
       "CREATE TABLE leaf (id int NOT NULL, a text);"
       "ALTER TABLE root ATTACH PARTITION leaf DEFAULT")
    slot = db.slot()
    db("INSERT INTO root (id) VALUES (1); ALTER TABLE ONLY root ALTER a SET DEFAULT 'y';"
       "UPDATE root SET a = 'z'")
    insert, update = documents(slot, **V2, include_pk=1, include_default=1,
                               query="SELECT a, id AS number FROM root")
    assert (update["table"], values(update["identity"])) == ("root", {"number": 1})
    assert update["pk"] == [{"name": "number", "type": "integer"}]
    assert [event["columns"][0]["default"] for event in (insert, update)] == [
        "'x'::text", "'y'::text"]


def test_a_row_that_moves_in_brings_its_toast(db):
    db("CREATE TABLE docs (id int PRIMARY KEY, n int, body text);"
       "ALTER TABLE docs REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;"
       "INSERT INTO docs VALUES (1, 0, repeat('x', 9000))")
    slot = db.slot()
    db("UPDATE docs SET n = 1; UPDATE docs SET n = 2; UPDATE docs SET n = 0")
    rows = [("insert", [1, 1, "x" * 9000]), ("update", [1, 2]), ("delete", [])]
    assert [(change["kind"], change.get("columnvalues", []))
            for change in changes_v1(slot, row_filter="n > 0")] == rows
    assert [list(values(event.get("columns", [])).values())
            for event in documents(slot, **V2, row_filter="n > 0")] == [row for _, row in rows]


def test_truncating_a_partitioned_table(db):
    db("CREATE TABLE root (id int) PARTITION BY LIST (id);"
       "CREATE TABLE leaf PARTITION OF root DEFAULT")
    slot = db.slot()
    db("TRUNCATE root")
    assert [event["table"] for event in documents(slot, **V2)] == ["root", "leaf"]
    assert [event["table"] for event in documents(slot, **V2, tables="root")] == ["root"]


def test_resync_needs_format_2(db, slot):
    db("CREATE EXTENSION filterdecode; INSERT INTO t VALUES (1)")
    slot.messages("get", V2)
    db("SELECT filterdecode.resync(%s, 't')", slot.name)
    assert [event["action"] for event in documents(slot, **V2)] == ["T", "I"]
    assert changes_v1(slot) == []
    assert ["is stale" in warning for warning in db.take_warnings()] == [True]
