"""The stream through pg_recvlogical, a replication connection and the SQL functions."""

import subprocess

import pytest

from harness.brief import brief
from harness.live import LiveStream


@pytest.fixture
def slot(db):
    db("CREATE TABLE t (id int PRIMARY KEY, v text)")
    return db.slot()


def write_two_transactions(db):
    db("INSERT INTO t SELECT n, repeat(E'line\\n', n % 40) FROM generate_series(1, 2000) n")
    db("INSERT INTO t VALUES (0, repeat('x', 200000))")


def test_pg_recvlogical_creates_a_slot_and_takes_bare_options(db):
    db("CREATE TABLE t (id int)")
    slot = type(db.slot())(db, f"{db.name}_own")
    subprocess.run([db.server.bindir / "pg_recvlogical", "-d", db.dsn(), "-S", slot.name,
                    "--create-slot", "-P", "filterdecode"], check=True)
    slot.wait_until_idle()
    db("INSERT INTO t VALUES (1)")
    command = slot.recvlogical_command({}) + ["-E", db.value("SELECT pg_current_wal_flush_lsn()")]

    refusal = subprocess.run(command + ["-o", "tables"], capture_output=True)
    assert refusal.returncode != 0 and b'"tables" is empty' in refusal.stderr
    slot.wait_until_idle()
    output = subprocess.check_output(command + ["-o", "include-position", "-o", "batch"])
    assert b'"seq":1' in output


def test_pg_recvlogical_prints_the_same_however_it_is_batched(db, slot):
    slots = {"auto": slot, "on": db.slot(), "off": db.slot()}
    write_two_transactions(db)
    expected = "".join(line + "\n" for line in slot.messages("peek", {})).encode()
    for batch, each in slots.items():
        assert each.recvlogical(batch=batch).stdout == expected
        assert each.read() == []


def test_other_clients_get_one_event_a_message_unless_they_ask(db, slot):
    write_two_transactions(db)
    lines = [line.encode() for line in slot.messages("peek", {})]
    with LiveStream(slot) as stream:
        assert [*stream.messages(), *stream.messages()] == lines
    with LiveStream(slot, batch="on") as stream:
        first, second = list(stream.messages()), list(stream.messages())
    assert 1 < len(first) < 20 and second[0].startswith(b'{"op":"begin"')
    assert b"\n".join(first + second).split(b"\n") == lines

    for function in ("peek", "peek_binary"):
        messages = slot.messages(function, {"batch": "on"})
        assert [each.encode() if function == "peek" else bytes(each)
                for each in messages] == first + second


def test_after_an_error_the_unfinished_transaction_comes_again_whole(db, slot):
    db("CREATE TABLE keyless AS SELECT 1 id")
    write_two_transactions(db)
    db("DELETE FROM t; DELETE FROM keyless")
    expected = slot.messages("peek", {"on-error": "skip"})
    failed = slot.recvlogical()
    assert failed.returncode != 0 and failed.stdout.count(b'"op":"commit"') == 3
    assert slot.messages("get", {"on-error": "skip"})[-2004:] == expected[-2004:]


def test_a_transaction_with_nothing_to_deliver_emits_nothing(db, slot):
    db("CREATE PUBLICATION p FOR TABLE t WHERE (id > 5)")
    assert [event["op"] for event in slot.read(publications="p")] == ["stale"]
    db("INSERT INTO t VALUES (1)")
    db("BEGIN; SAVEPOINT s; INSERT INTO t VALUES (6); ROLLBACK TO s; COMMIT")
    db("BEGIN; INSERT INTO t VALUES (7); ROLLBACK")
    assert slot.events(publications="p") == []


def test_transactions_come_whole_and_in_commit_order(db, slot):
    early = db.session()
    db("SET logical_decoding_work_mem = '64kB'")
    early("BEGIN; INSERT INTO t SELECT generate_series(1, 2000)")
    db("INSERT INTO t VALUES (0)")
    assert brief(slot.read()) == [("insert", "t", 0, None)]
    early("COMMIT")
    assert [event["key"]["id"] for event in slot.read()] == list(range(1, 2001))


@pytest.mark.parametrize("read_between", [True, False])
def test_a_two_phase_slot_shows_only_committed_data(db, read_between):
    db("CREATE TABLE t (id int)")
    slot = db.slot(two_phase=True)
    db("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'kept'")
    db("BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'undone'")
    try:
        db("INSERT INTO t VALUES (3)")
        events = slot.events() if read_between else []
    finally:
        db("ROLLBACK PREPARED 'undone'")
        db("COMMIT PREPARED 'kept'")
    assert len(events) == (3 if read_between else 0)
    events += slot.events()
    assert [event.get("new", event["op"]) for event in events] == [
        "begin", {"id": 3}, "commit", "begin", {"id": 1}, "commit"]
    assert db.value("SELECT %s::pg_lsn < %s", events[2]["lsn"], events[5]["lsn"])
