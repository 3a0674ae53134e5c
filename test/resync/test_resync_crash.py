"""What a crash leaves on disk, in the middle of a resync or of reading one."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg2
import pytest

from harness.database import Session, Slot
from harness.live import LiveStream
from harness.resync import resync, wait_until_waiting
from harness.server import Server, wait_until

PAGE = (Path(__file__).resolve().parents[2] / "docs/reference/resync.md").read_text()
ROWS = 20_000
SETUP = f"""CREATE EXTENSION filterdecode; CREATE TABLE top (id int PRIMARY KEY, kept bool);
    CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES top, note text);
    ALTER TABLE top REPLICA IDENTITY FULL; ALTER TABLE t REPLICA IDENTITY FULL;
    INSERT INTO top VALUES (1, true);
    INSERT INTO t SELECT n, 1, repeat('x', 1000) FROM generate_series(1, {ROWS}) n"""


@pytest.fixture
def server():
    with Server(restart_after_crash="on") as server:
        db = Session(server.connect())
        db(SETUP)
        db("SELECT pg_create_logical_replication_slot('s', 'filterdecode')")
        db("CHECKPOINT")
        yield server


def slot_of(server):
    db = Session(server.connect())
    db.dsn = lambda user: server.dsn(user=user)
    return Slot(db, "s")


def crash(server, client):
    """Kills a client's backend, and waits until the server has recovered."""
    os.kill(client.connection.get_backend_pid(), signal.SIGKILL)
    wait_until(lambda: server.log().count("ready to accept connections") == 2, "the restart")


def relation_files(server):
    return {str(path.relative_to(server.data)) for path in server.data.glob("base/*/[0-9]*")}


def test_the_manual_finds_exactly_the_files_of_a_resync(server):
    def found():
        return set(slot_of(server).db.column(query))

    query = re.search(r"## After a crash.*?```sql\n(.*?)```", PAGE, re.S)[1]
    before = relation_files(server)
    slot, writer = slot_of(server), Session(server.connect())
    writer("BEGIN; LOCK t IN ROW EXCLUSIVE MODE")
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(resync, slot, "t")
        wait_until_waiting(slot_of(server).db, slot.db)
        for path in relation_files(server) - before:
            os.utime(server.data / path, (0, 0))
        assert found() == set()  # however old, they are in use
        crash(server, slot.db)
        assert isinstance(call.exception(), psycopg2.OperationalError)

    slot = slot_of(server)
    slot.db("CHECKPOINT")
    left = {path for path in relation_files(server) - before
            if re.sub("_.*", "", path) not in before and (server.data / path).stat().st_size}
    assert 0 < sum((server.data / path).stat().st_size for path in left) < 17 * 1024 * 1024
    wait_until(lambda: found() == left, "the files' age", timeout=20)

    for path in left:
        (server.data / path).unlink()
    assert found() == set() and slot.events() == []
    assert resync(slot, "t") == ROWS
    assert len(slot.read(query="SELECT id FROM t")) == ROWS + 1


@pytest.mark.parametrize("sql, options", [
    ("SELECT filterdecode.resync('s', 't')", {"root": "top", "row-filter": "kept"}),
    ("ALTER TABLE t ALTER note TYPE text USING upper(note)", {"include-schema": "on"}),
], ids=["resync", "rewrite"])
def test_a_readers_spool_goes_with_the_restart(server, sql, options):
    def spooled():
        return list(server.data.glob("base/pgsql_tmp/*"))

    slot = slot_of(server)
    slot.db(sql)
    stream = LiveStream(slot, **options)  # which reads nothing, so its walsender stays in there
    wait_until(lambda: slot.db("SELECT 1 FROM pg_stat_activity"
                               " WHERE wait_event = 'WalSenderWriteData'"), "a full socket")
    assert spooled()
    crash(server, stream)
    stream.connection.close()

    assert spooled() == []
    assert sum(event["op"] == "insert" for event in slot_of(server).read(**options)) == ROWS
