"""The file behind the view stats, through the life of a slot and of its server."""

from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from harness.database import Database, Session, Slot
from harness.live import LiveStream
from harness.server import MAJOR, Server, wait_until
from harness.stats import counts, insert, stale, wait_for_counts


def file_of(slot):
    return slot.db.server.data / "pg_replslot" / slot.name / "filterdecode.stats"


def test_only_monitors_read_it_and_only_for_their_database(db, slot):
    insert(slot, 1, 1)
    slot.read()
    db(f"CREATE ROLE {db.name}_watcher LOGIN")
    watcher = db.session(f"{db.name}_watcher")
    for source in ("stats", "read_stats()"):
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            watcher(f"SELECT * FROM filterdecode.{source}")
    db(f"GRANT pg_monitor TO {db.name}_watcher")
    assert watcher("SELECT slot, sent FROM filterdecode.stats") == [(slot.name, 1)]
    with Database(db.server) as other:
        other("CREATE EXTENSION filterdecode; CREATE TABLE t (id int)")
        assert other("SELECT * FROM filterdecode.stats") == []


@pytest.mark.parametrize("before, after", [
    ("SELECT", "CREATE EXTENSION filterdecode"),
    ("CREATE EXTENSION filterdecode VERSION '1.0.0'", "ALTER EXTENSION filterdecode UPDATE")])
def test_counting_needs_no_extension(db, before, after):
    db(f"{before}; CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.slot()
    insert(slot, 1, 2)
    slot.read()
    db(after)
    assert counts(slot) == {"t": (2, 0, 0)}


def test_a_copy_and_a_new_slot_of_the_same_name_start_at_zero(db, slot):
    insert(slot, 1, 2)
    slot.read()
    db("SELECT pg_copy_logical_replication_slot(%s, %s)", slot.name, f"{slot.name}_copy")
    assert db.column("SELECT slot FROM filterdecode.stats") == [slot.name]
    assert file_of(slot).exists()
    db("SELECT pg_drop_replication_slot(%s)", slot.name)
    assert not list(db.server.data.glob("**/filterdecode.stats*"))
    db("SELECT pg_create_logical_replication_slot(%s, 'filterdecode')", slot.name)
    insert(slot, 3, 3)
    slot.read()
    assert counts(slot) == {"t": (1, 0, 0)}


@pytest.mark.parametrize("damage", [
    lambda data: b"", lambda data: data[:-9], lambda data: b"\x09" + data[1:],
    lambda data: data[:155] + b"\x01" + data[156:]], ids=["empty", "short", "version", "count"])
def test_a_damaged_file_is_reported_and_replaced(db, slot, damage):
    insert(slot, 1, 2)
    slot.read()
    file_of(slot).write_bytes(damage(file_of(slot).read_bytes()))
    assert counts(slot) == {}
    assert "is damaged or has an unknown format" in db.take_warnings()[0]
    insert(slot, 3, 3)
    assert len(slot.read()) == 1
    assert counts(slot) == {"t": (1, 0, 0)}


def test_a_full_disk_stops_no_stream(db, slot):
    new_file = file_of(slot).with_suffix(".stats.new")
    logged = len(db.server.log())
    new_file.symlink_to("/dev/full")
    insert(slot, 1, 1)
    assert len(slot.read()) == 1
    assert "No space left on device" in db.server.log()[logged:]
    assert counts(slot) == {} and not new_file.is_symlink()

    logged = len(db.server.log())
    new_file.mkdir()
    with LiveStream(slot) as stream:
        insert(slot, 2, 2)
        stream.transaction()
        wait_until(lambda: "could not write statistics" in db.server.log()[logged:], "the failure")
        insert(slot, 3, 3)
        assert len(stream.transaction()) == 1
        new_file.rmdir()
        wait_for_counts(slot, t=(2, 0, 0))


def test_the_names_of_dropped_tables_do_not_add_up(db, slot):
    insert(slot, 1, 1)
    db("""DO $$ BEGIN FOR i IN 1..1100 LOOP
              EXECUTE format('CREATE TABLE x%s AS SELECT 1 AS id', i); COMMIT;
              EXECUTE format('DROP TABLE x%s', i); COMMIT;
          END LOOP; END $$""")
    insert(slot, 2, 2)
    assert len(slot.read()) > 1100
    assert counts(slot) == {"t": (2, 0, 0)}
    assert file_of(slot).read_bytes().count(b"public\0") < 200


def test_it_survives_a_crash_and_works_on_a_standby():
    def connect(server):
        session = Session(server.connect())
        return Slot(session, "kept")

    create = "SELECT pg_create_logical_replication_slot('kept', 'filterdecode')"
    with Server() as primary:
        slot = connect(primary)
        slot.db("CREATE EXTENSION filterdecode; CREATE TABLE t (id int PRIMARY KEY)")
        slot.db(create)
        insert(slot, 1, 2)
        slot.db("ALTER TABLE t ADD v int DEFAULT 1")
        first = slot.read()
        primary.stop("immediate")
        primary.start()
        slot = connect(primary)
        assert slot.read() == first
        assert counts(slot) == {"t": (2, 0, 0)} and list(stale(slot)) == ["t"]
        if MAJOR < 16:
            return

        with Server(primary) as standby, ThreadPoolExecutor() as pool:
            remote = connect(standby)
            assert counts(remote) == {}
            created = pool.submit(remote.db, create)
            wait_until(lambda: slot.db("SELECT pg_log_standby_snapshot(), txid_current()")
                       and created.done(), "the slot")
            insert(slot, 3, 5)
            wait_until(remote.read, "the standby to replay")
            assert counts(remote) == {"t": (3, 0, 0)}
