"""The Debezium format, against the JSON format and the SELECT."""

import base64
import random
import time
from decimal import Decimal

import pytest

from harness.database import Database, parse_json
from harness.sinks import lsn_number


def test_source_says_where_the_change_is(db):
    db("CREATE TABLE t (id int PRIMARY KEY, tenant text)")
    db("ALTER TABLE t REPLICA IDENTITY FULL")
    slot, twin = db.slot(), db.slot()
    db("INSERT INTO t VALUES (1, 'a'); UPDATE t SET id = 2; UPDATE t SET tenant = NULL")
    begin = twin.events()[0]
    events = slot.events(format="debezium", route_by="tenant")

    assert [(event["op"], event["source"]["seq"], event["source"]["route"]) for event in events] \
        == [("c", 1, "a"), ("d", 2, "a"), ("c", 3, "a"), ("d", 4, "a"), ("c", 5, None)]
    for event in events:
        assert list(event) == ["before", "after", "source", "op", "ts_ms"]
        assert event["source"].items() >= {
            "connector": "postgresql", "name": slot.name, "db": db.name, "schema": "public",
            "table": "t", "snapshot": "false", "txId": begin["xid"],
            "commit_lsn": lsn_number(begin["lsn"]),
            "ts_ms": db.value("SELECT floor(extract(epoch FROM %s::timestamptz) * 1000)",
                              begin["time"])}.items()
        assert event["source"]["lsn"] < event["source"]["commit_lsn"]
        assert event["source"]["ts_ms"] <= event["ts_ms"] <= time.time() * 1000


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_snapshot_and_stream_give_the_result(db, identity):
    rng = random.Random(1)
    query = "SELECT id, n * 2 AS twice FROM t WHERE id % 3 <> 0"
    db(f"""CREATE EXTENSION filterdecode; CREATE TABLE t (id int PRIMARY KEY, n int);
           ALTER TABLE t REPLICA IDENTITY {identity};
           INSERT INTO t SELECT i, i FROM generate_series(1, 50) i""")
    slot = db.slot()
    lines = db.column("SELECT filterdecode.snapshot('format', 'debezium', 'query', %s)", query)
    assert {parse_json(line)["op"] for line in lines} == {"r"}
    for new in range(100, 400):
        db(rng.choice(["INSERT INTO t VALUES ({new}, 0)", "DELETE FROM t WHERE id = {old}",
                       "UPDATE t SET n = n + 1 WHERE id > {old}",
                       "UPDATE t SET id = {new} WHERE id = {old}"])
           .format(new=new, old=rng.randrange(new)))

    copy = {}
    for event in map(parse_json, lines + slot.recvlogical(format="debezium", query=query)
                     .stdout.decode().splitlines()):
        if event["op"] in "ud":
            old = copy.pop((event["after"] or event["before"])["id"])
            assert event["before"] == (old if identity == "FULL" else
                                       {"id": old["id"]} if event["op"] == "d" else None)
        if event["op"] != "d":
            assert event["after"]["id"] not in copy
            copy[event["after"]["id"]] = event["after"]
    assert [copy[key] for key in sorted(copy)] == db.result(query + " ORDER BY id")


def test_values(db):
    values = {
        "12345678901234567890.123456789": Decimal("12345678901234567890.123456789"),
        "'NaN'::numeric": "NaN",
        "date '2024-02-29'": "2024-02-29",
        "timestamp '2024-02-29 01:02:03.25'": "2024-02-29T01:02:03.25",
        "timestamptz '2024-02-29 01:02:03+02'": "2024-02-28T23:02:03Z",
        "timestamptz 'infinity'": "infinity",
        "timetz '01:00+02'": "23:00:00Z",
        "timetz '23:30-01'": "00:30:00Z",
        "repeat('ab', 5000)::bytea": base64.b64encode(b"ab" * 5000).decode(),
        "''::bytea": "",
        "ARRAY['a'::blob, NULL]": ["YQ==", None],
        "ROW('2024-01-01Z')::visit": {"at": "2024-01-01T00:00:00Z"},
        """json '{"a":\n1}'""": '{"a":\n1}',
        "jsonb 'null'": "null",
    }
    db("CREATE DOMAIN blob AS bytea; CREATE TYPE visit AS (at timestamptz)")
    slot = db.slot()
    db("CREATE TABLE t AS SELECT " + ", ".join(f"{sql} AS c{i}" for i, sql in enumerate(values)))
    [event] = slot.events(format="debezium")
    assert list(event["after"].values()) == list(values.values())


def test_an_unchanged_toast_value_is_marked(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, n int, doc text);
          ALTER TABLE t ALTER doc SET STORAGE EXTERNAL;
          INSERT INTO t VALUES (1, 1, repeat('x', 9000))""")
    slot = db.slot()
    db("UPDATE t SET n = 2")
    assert [event["after"] for event in slot.events(format="debezium")] == [
        {"id": 1, "n": 2, "doc": "__debezium_unavailable_value"}]


def test_a_large_key_that_stays_is_no_new_key(db):
    db("""CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL;
          INSERT INTO t VALUES (repeat('x', 2500), 1)""")
    slot = db.slot()
    db("UPDATE t SET n = 2")
    [event] = slot.read(format="debezium-framed")
    assert (event["op"], event["key"]) == ("update", {"id": "x" * 2500})


def test_notices_reach_pg_recvlogical_beside_the_events(db):
    db("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
    slot = db.slot()
    db("DELETE FROM t; ALTER TABLE t ADD plan text DEFAULT 'free'; INSERT INTO t VALUES (2)")
    result = slot.recvlogical(format="debezium", on_error="skip")
    assert [parse_json(line)["op"] for line in result.stdout.splitlines()] == ["c"]
    assert b"skipped DELETE" in result.stderr and b"is stale" in result.stderr


def test_resync_and_messages(db):
    db("CREATE EXTENSION filterdecode; CREATE TABLE t AS SELECT 1 AS n")
    slot = db.slot()
    db("SELECT pg_logical_emit_message(false, 'loose', 'a')")
    db("SELECT filterdecode.resync(%s, 't'), pg_logical_emit_message(true, 'p', 'b')", slot.name)
    events = slot.events(format="debezium", messages="on")
    assert sorted(event["op"] for event in events) == ["m", "m", "r", "t"]
    assert [(event["message"], event["source"]["txId"] is None)
            for event in events if event["op"] == "m"] == [
        ({"prefix": "loose", "content": "YQ=="}, True), ({"prefix": "p", "content": "Yg=="}, False)]


def test_frames_hold_the_same_envelopes(db):
    db("CREATE TABLE t (id int PRIMARY KEY, n int)")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 1); UPDATE t SET id = 2; UPDATE t SET n = 2; TRUNCATE t")
    plain = slot.peek(format="debezium")
    begin, *framed, commit = slot.events(format="debezium-framed")
    assert (begin["op"], commit["op"]) == ("begin", "commit")
    assert [(event["op"], event.get("key")) for event in framed] == [
        ("insert", {"id": 1}), ("delete", {"id": 1}), ("insert", {"id": 2}), ("update", {"id": 2}),
        ("truncate", None)]
    assert [{**event["value"], "ts_ms": 0} for event in framed] == [
        {**event, "ts_ms": 0} for event in plain]


def test_half_of_a_key_change_is_never_sent(server):
    with Database(server, "WIN1252") as db:
        db("CREATE TABLE é (id int PRIMARY KEY, name text)")
        slot = db.slot()
        db("INSERT INTO é VALUES (1, 'ü'); UPDATE é SET id = 2, name = chr(129)")
        [event] = slot.events(format="debezium", on_error="skip")
        assert (event["source"]["table"], event["after"]) == ("é", {"id": 1, "name": "ü"})
        assert any("skipped UPDATE" in warning for warning in db.take_warnings())
