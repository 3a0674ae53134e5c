"""Where the wal2json format departs from wal2json on purpose."""

import psycopg2.extras
import pytest

from harness.database import Database, parse_json
from harness.server import MAJOR, Server, wait_until
from harness.soak import SOAK


def changes(slot, version, **options):
    """Read as bytes, which must be UTF-8 and JSON."""
    options = {"format_version": version, "include_transaction": 0, **options}
    documents = [parse_json(bytes(data).decode()) for data in slot.messages("peek_binary", options)]
    return documents if version == 2 else [one for each in documents for one in each["change"]]


def listed(change, fact):
    if "columns" in change:
        return [column[fact] for column in change["columns"]]
    return change[f"column{fact}s"]


both_versions = pytest.mark.parametrize("version", [1, 2])


@both_versions
def test_defaults_and_type_names_are_escaped(db, version):
    db(r"""CREATE SCHEMA "S"; CREATE DOMAIN "S".d AS int; CREATE DOMAIN "a\b" AS int;
           CREATE TABLE t (a "S".d DEFAULT CASE WHEN random() < 2 THEN 1 END, b "a\b",
                           c text DEFAULT '"\n', d "char"[] PRIMARY KEY DEFAULT '{}')""")
    slot = db.slot()
    db("INSERT INTO t DEFAULT VALUES")
    [change] = changes(slot, version, include_default=1, include_pk=1)
    assert listed(change, "type") == ['"S".d', r"a\b", "text", '"char"[]']
    assert [default for default in listed(change, "default") if default] == db.column(
        "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef ORDER BY adnum")


@both_versions
def test_bytea_ignores_bytea_output(db, version):
    db(r"CREATE DOMAIN blob AS bytea; CREATE TABLE t (a bytea DEFAULT 'a\000', b blob, c bytea[])")
    slot = db.slot()
    db("INSERT INTO t VALUES (DEFAULT, 'b', '{c}'); SET bytea_output = escape")
    [change] = changes(slot, version, include_default=1)
    assert listed(change, "value") == ["6100", r"\x62", r'{"\\x63"}']
    assert listed(change, "default")[0] == r"'\x6100'::bytea"
    assert db.value("SELECT 'a'::bytea::text") == "a"


@both_versions
def test_invalid_bytes_in_a_message_are_replaced(db, version):
    slot = db.slot()
    db("SELECT pg_logical_emit_message(true, 'p', %s)", b"a\xff\xc5\xbe\xc5\"\0b")
    assert [change["content"] for change in changes(slot, version)] == ['a\ufffdž\ufffd"']


@both_versions
def test_other_encodings_become_utf8(server, version):
    with Database(server, "WIN1250") as db:
        db('CREATE TABLE "ž" (a text)')
        slot = db.slot()
        db("""INSERT INTO "ž" VALUES (convert_from('\\x81', 'WIN1250')), ('č');
              SELECT pg_logical_emit_message(true, 'ř', 'š'); TRUNCATE "ž" """)
        with pytest.raises(psycopg2.errors.UntranslatableCharacter):
            changes(slot, version)
        row, message, *truncates = changes(slot, version, on_error="skip")
        assert (row["table"], listed(row, "value")) == ("ž", ["č"])
        assert (message["prefix"], message["content"]) == ("ř", "š")
        assert [truncate["table"] for truncate in truncates] == ["ž"] * (version - 1)


def test_a_large_type_oid_is_unsigned():
    with Server() as server:
        server.stop()
        server.run("pg_resetwal", "--next-oid=3000000000", server.data)
        server.start()
        with Database(server) as db:
            slot = db.slot()
            db("CREATE DOMAIN d AS int; CREATE TABLE t AS SELECT 1::d")
            [change] = changes(slot, 2, include_type_oids=1)
            assert listed(change, "typeoid") == db.column("SELECT 'd'::regtype::oid") > [2 ** 31]


def test_materialized_views_are_not_streamed(db):
    db("CREATE TABLE t (id int); CREATE MATERIALIZED VIEW m AS TABLE t;"
       "CREATE UNIQUE INDEX ON m (id)")
    slot = db.slot()
    db("INSERT INTO t VALUES (1); REFRESH MATERIALIZED VIEW CONCURRENTLY m")
    assert [change["table"] for change in changes(slot, 2)] == ["t"]


@pytest.mark.skipif(MAJOR < 18, reason="virtual columns came with PostgreSQL 18")
def test_a_virtual_column_has_its_value(db):
    db("CREATE TABLE t (a int, b int GENERATED ALWAYS AS (a * 2) VIRTUAL)")
    slot = db.slot()
    db("INSERT INTO t VALUES (4)")
    [change] = changes(slot, 2, include_default=1)
    assert (listed(change, "value"), listed(change, "default")) == ([4, 8], [None, None])


def test_a_whole_transaction_is_positioned_at_its_end(db):
    slot = db.slot()
    db("CREATE TABLE t AS SELECT 1")
    connection = psycopg2.connect(db.dsn(),
                                  connection_factory=psycopg2.extras.LogicalReplicationConnection)
    try:
        cursor = connection.cursor()
        cursor.start_replication(slot.name, options={"format-version": 1, "include-lsn": 1})
        message = wait_until(cursor.read_message, "a message")
    finally:
        connection.close()
    end = parse_json(message.payload)["nextlsn"]
    assert message.data_start == db.value("SELECT %s::pg_lsn - '0/0'", end)


@pytest.mark.skipif(SOAK == 1, reason="needs over 1 GB of memory; set FILTERDECODE_SOAK to 2")
@pytest.mark.parametrize("last", [
    "INSERT INTO t VALUES (repeat(chr(1), 3000000))",
    "SELECT pg_logical_emit_message(true, '', repeat(chr(1), 3000000))"])
def test_a_transaction_past_1_gb_names_the_way_out(db, last):
    db("CREATE TABLE t (a text)")
    slot = db.slot()
    db("INSERT INTO t SELECT repeat(chr(1), 3000000) FROM generate_series(1, 59);" + last)
    with pytest.raises(psycopg2.errors.ProgramLimitExceeded) as error:
        slot.messages("get", {"format_version": 1, "on_error": "skip"})
    assert "write-in-chunks" in error.value.diag.message_hint
    assert db.value("SELECT count(*) FROM pg_logical_slot_get_changes(%s, NULL, NULL, "
                    "'format-version', '1', 'write-in-chunks', 'on')", slot.name) == 62


def test_a_long_message_that_is_not_text_is_still_valid_json(db):
    slot = db.slot()
    db("SELECT pg_logical_emit_message(false, 'p', decode(repeat('ff', 2000000), 'hex'))")
    db("CREATE TABLE flushed ()")
    message = parse_json(slot.messages("get", {"format-version": "2"})[0])
    assert message["content"] == "\ufffd" * 2000000
