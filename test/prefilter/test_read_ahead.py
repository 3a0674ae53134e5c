"""A walsender that reads ahead, or drops commits, behaves as any other."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import psycopg2.extras
import pytest

from harness.both_ways import stream_copy
from harness.protocol import Walsender, flush_wal
from harness.server import wait_until
from harness.stats import wait_for_counts

BOTH = {"prefilter": "on", "read_ahead": "on"}
NEITHER = {"prefilter": "off", "read_ahead": "off"}
SEVEN = {"row_filter": "tenant = 7"}


def write_singles(db, count):
    db(f"DO 'BEGIN FOR n IN 1..{count} LOOP PERFORM fill(1, mod(n, 10)); COMMIT; END LOOP; END'")


@pytest.mark.parametrize("options", [
    {}, SEVEN, {"format-version": 2}, {"proto_version": 2, "streaming": "on", "tables": "t"}])
def test_the_messages_and_their_positions_are_the_same(db, options):
    slot, other = db.slot(), db.session()
    other("BEGIN; SELECT fill(700, 7)")
    write_singles(db, 500)
    db("SELECT fill(1, 7, repeat('x', 300000)), pg_switch_wal(), fill(700, 1)")
    other("COMMIT")
    db("TRUNCATE t; SELECT fill(300, 7)")
    end = flush_wal(db)
    options = {"settings": "-c logical_decoding_work_mem=64kB", **options}
    expected = stream_copy(slot, end, **NEITHER, **options)
    assert len(expected) > 1000
    assert stream_copy(slot, end, **BOTH, **options) == expected


def test_endpos_and_the_slots_position(db):
    slot = db.slot()
    write_singles(db, 300)
    middle = db.value("SELECT pg_current_wal_flush_lsn()")
    write_singles(db, 300)
    first = subprocess.run(slot.recvlogical_command({**BOTH, **SEVEN}) + ["--endpos", middle],
                           capture_output=True, timeout=120)
    slot.wait_until_idle()
    rest = slot.recvlogical(**BOTH, **SEVEN)
    assert [each.stdout.count(b'"insert"') for each in (first, rest)] == [30, 30]


def test_an_sql_function_stops_where_it_is_told_to(db):
    slot = db.slot()
    write_singles(db, 5)
    middle = db.value("SELECT pg_current_wal_flush_lsn()")
    write_singles(db, 300)
    assert db.value("SELECT count(*) FROM pg_logical_slot_get_changes(%s, %s, NULL,"
                    " 'read-ahead', 'on')", slot.name, middle) == 15


def test_an_error_reads_the_same(db):
    def error(options):
        with pytest.raises(psycopg2.Error) as caught:
            stream_copy(slot, end, row_filter="1 / (7 - tenant) < 9", **options)
        return caught.value.diag.message_primary, caught.value.diag.context

    slot = db.slot()
    write_singles(db, 100)
    end = flush_wal(db)
    assert error(BOTH) == error(NEITHER)


def test_a_client_hears_of_all_that_is_flushed_while_a_record_is_not(db):
    """The open transaction's last record is only partly on disk."""
    slot, other = db.slot(), db.session()
    write_singles(db, 100)
    end = db.value("SELECT pg_current_wal_flush_lsn() - '0/0'")
    other("BEGIN; SELECT pg_logical_emit_message(true, 'long', repeat('x', 100000))")
    with Walsender(slot, **BOTH, row_filter="tenant < 0") as walsender:
        walsender.read_up_to(end)
        assert walsender.messages == []
    wait_for_counts(slot, t=(0, 100, 0))


def test_a_dropped_commit_releases_its_synchronous_writer(db):
    slot, writer = db.slot(), db.session()
    with closing(psycopg2.connect(
            db.dsn(), application_name="dropper",
            connection_factory=psycopg2.extras.LogicalReplicationConnection)) as connection, \
            ThreadPoolExecutor() as pool:
        cursor = connection.cursor()
        cursor.start_replication(slot.name, options={**BOTH, "row_filter": "tenant < 0"})

        def listen():
            assert cursor.read_message() is None
            cursor.send_feedback(write_lsn=cursor.wal_end, flush_lsn=cursor.wal_end, force=True)

        try:
            db("ALTER SYSTEM SET synchronous_standby_names = dropper")
            db("SELECT pg_reload_conf()")
            wait_until(lambda: listen() or db.column(
                "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"), "its promotion")
            db("CHECKPOINT")  # the checkpointer tells the writers of the setting
            writes = pool.submit(write_singles, writer, 40)
            wait_until(lambda: listen() or writes.done(), "the commits' release")
            writes.result()
        finally:
            db("ALTER SYSTEM RESET synchronous_standby_names")
            db("SELECT pg_reload_conf()")
    wait_for_counts(slot, t=(0, 40, 0))
    assert db.value("SELECT total_txns FROM pg_stat_replication_slots WHERE slot_name = %s",
                    slot.name) < 20
