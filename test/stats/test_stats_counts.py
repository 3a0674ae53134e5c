"""What the view stats counts, and when."""

import random
from collections import Counter

import psycopg2
import pytest

from harness.database import Database
from harness.live import LiveStream
from harness.protocol import Consumer, Walsender, flush_wal
from harness.soak import SOAK
from harness.stats import EVEN, counts, insert, stale, wait_for_counts
from harness.subscription import Subscription, create_role

PGOUTPUT = {"format": "pgoutput", "proto_version": "3", "publication_names": "everything"}
STREAMING = {**PGOUTPUT, **EVEN, "streaming": "on"}
SMALL_BUFFER = "-c logical_decoding_work_mem=64kB"


@pytest.mark.parametrize("options", [{}, {"format": "wal2json"}, PGOUTPUT])
def test_every_format_counts_and_polls_add_up(db, slot, options):
    for first in (1, 11):
        insert(slot, first, first + 9)
        db("UPDATE t SET v = 1 WHERE id = %s; INSERT INTO u VALUES (%s)", first + 1, first)
        slot.messages("get_binary", {**options, **EVEN})
    assert counts(slot) == {"t": (12, 10, 0), "u": (0, 2, 0)}


def test_sent_is_what_the_consumer_gets(db, slot):
    db("CREATE VIEW a AS SELECT id FROM t WHERE id < 5;"
       "CREATE VIEW b AS SELECT id FROM t WHERE id < 3")
    insert(slot, 1, 10)
    db("UPDATE t SET id = 20 WHERE id = 1")
    assert counts(slot) == {}
    events = [event for event in slot.read(views="a,b") if event["op"] != "stale"]
    assert counts(slot) == {"t": (len(events), 6, 0)} and len(events) == 8


def test_a_left_out_action_is_filtered_and_a_left_out_table_has_no_row(db, slot):
    db("INSERT INTO t VALUES (1); DELETE FROM t; INSERT INTO u VALUES (1)")
    slot.read(tables="t", actions="insert")
    assert counts(slot) == {"t": (1, 1, 0)}


@pytest.mark.parametrize("options", [{"tables": "p"}, {"publications": "everything"}])
def test_partitions_count_under_the_name_that_events_carry(db, slot, options):
    db("CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id);"
       "CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (4);"
       "CREATE TABLE p2 PARTITION OF p DEFAULT")
    insert(slot, 1, 10, "p")
    received = Counter(event["table"] for event in slot.read(**options))
    assert counts(slot) == {table: (number, 0, 0) for table, number in received.items()}
    assert received.total() == 10


def test_a_peek_and_a_failed_call_leave_no_trace(db, slot):
    insert(slot, 1, 4)
    slot.peek(**{"row-filter": "id = 1"})
    db("INSERT INTO t VALUES (0)")
    with pytest.raises(psycopg2.Error, match="cannot deliver"):
        slot.read(**{"row-filter": "1 / id = 1"})
    assert counts(slot) == {}
    slot.read(**EVEN)
    assert counts(slot) == {"t": (3, 2, 0)}


def test_an_idle_walsender_is_current_and_a_repeat_counts_once(db, slot):
    insert(slot, 1, 4)
    with LiveStream(slot, **EVEN) as stream:
        first = stream.transaction()
        wait_for_counts(slot, t=(2, 2, 0))
        insert(slot, 5, 5)
        wait_for_counts(slot, t=(2, 3, 0))
    insert(slot, 6, 6)
    with LiveStream(slot, **EVEN) as stream:
        assert stream.transaction() == first
        stream.transaction()
    assert counts(slot) == {"t": (3, 3, 0)}
    slot.read(**EVEN)
    assert counts(slot) == {"t": (3, 3, 0)}


def test_a_walsender_that_fails_keeps_what_it_sent_before(db, slot):
    insert(slot, 1, 2)
    db("INSERT INTO t VALUES (-1), (0)")
    assert b"cannot deliver" in slot.recvlogical(**{"row-filter": "1 / id = 1"}).stderr
    assert counts(slot) == {"t": (1, 1, 0)}


def test_streamed_transactions_count_what_commits(db, slot):
    chance = random.Random(SOAK)
    sessions = [db.session(), db.session()]
    depths = [0, 0]
    with Walsender(slot, SMALL_BUFFER, **STREAMING) as walsender:
        for session in sessions:
            session("BEGIN")
        for step in range(40):
            number = chance.randrange(2)
            session = sessions[number]
            move = chance.choice(["SAVEPOINT s"] * 3 + ["COMMIT AND CHAIN", "ROLLBACK AND CHAIN"]
                                 + ["ROLLBACK TO s", "RELEASE s"] * 2 * min(depths[number], 1))
            session(move)
            depths[number] += {"SAVEPOINT s": 1, "RELEASE s": -1, "ROLLBACK TO s": 0}.get(
                move, -depths[number])
            session(f"INSERT INTO t SELECT generate_series({step}000, {step}699)")
            walsender.read_up_to(flush_wal(db))
        for session in sessions:
            session("COMMIT")
        walsender.read_up_to(flush_wal(db))
    slot.wait_until_idle()
    aborts = [data for _, data in walsender.messages if data[:1] == b"A"]
    assert {data[1:5] == data[5:9] for data in aborts} == {True, False}
    [(even, odd)] = db("SELECT count(*) FILTER (WHERE id % 2 = 0), sum(id % 2) FROM t")
    assert counts(slot) == {"t": (even, odd, 0)}
    assert len(Consumer(walsender.messages).changes) == even


def test_a_prepared_transaction_counts_once(db, slot):
    slot = db.slot(two_phase=True)
    db("BEGIN; INSERT INTO t VALUES (1), (2); PREPARE TRANSACTION 'counted'")
    slot.messages("get_binary", {**PGOUTPUT, **EVEN, "two_phase": "on"})
    assert counts(slot) == {"t": (1, 1, 0)}
    db("COMMIT PREPARED 'counted'")
    slot.messages("get_binary", {**PGOUTPUT, **EVEN, "two_phase": "on"})
    assert counts(slot) == {"t": (1, 1, 0)}


def test_a_subscription_through_the_stand_in(db, slot):
    db("CREATE VIEW even AS SELECT * FROM t WHERE id % 2 = 0")
    role = create_role(db, dynamic_library_path="$libdir/filterdecode-stand-in",
                       filterdecode__views="even")
    slot.name = f"{role}_slot"
    db.session(role)("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", slot.name)
    with Database(db.server) as target:
        target("CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (LIKE t)")
        with Subscription(db, target, role, "everything", create_slot="off", copy_data="off",
                          slot_name=slot.name):
            insert(slot, 1, 5)
            db("CREATE OR REPLACE VIEW even AS SELECT * FROM t WHERE id % 4 = 0")
            insert(slot, 6, 6)
            wait_for_counts(slot, t=(2, 4, 0))
            assert list(stale(slot)) == ["t"]
            db("SET dynamic_library_path = '$libdir/filterdecode-stand-in:$libdir'")
            db("SELECT filterdecode.resync(%s, 't')", slot.name)
            wait_for_counts(slot, t=(3, 9, 0))
            assert stale(slot) == {}
