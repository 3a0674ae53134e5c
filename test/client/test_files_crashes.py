"""Each event is in its file exactly once, whatever stops the program."""

import random
import resource

import pytest

from harness.database import Database, Session
from harness.server import Server
from harness.sinks import SinkCopy, bag, file_events, replay, transactions
from harness.soak import amount
from harness.writers import BackgroundSessions

# Without a key, an event that came twice would stay.
LOG = """CREATE TABLE log (tenant int, n int); ALTER TABLE log REPLICA IDENTITY FULL;
         INSERT INTO log SELECT i % 5, i FROM generate_series(1, 500) i"""
UNLIMITED = resource.RLIM_INFINITY


def write(session, rng):
    session("INSERT INTO log SELECT (%s + i) %% 5, i FROM generate_series(1, %s) i",
            rng.randrange(5), rng.choice([1, 1, 3, 40]))


class Writers(BackgroundSessions):
    def transaction(self, session, number, rng):
        self._stop.wait(0.002)
        write(session, rng)


def assert_exact(session, folder):
    for tenant in range(5):
        events = file_events(folder / f"{tenant}.jsonl")
        assert {event["op"] for event in events} == {"insert"}
        assert replay(events, "log") == bag(
            session.result(f"SELECT * FROM log WHERE tenant = {tenant}"))


def committed(folder):
    """What a reader may have taken from each file."""
    taken = {}
    for path in folder.glob("?.jsonl"):
        data = b"".join(part.read_bytes()
                        for part in [*sorted(folder.glob(path.name + ".*")), path])
        taken[path] = data[:data.rfind(b'{"op":"commit"') + 1]
    return taken


@pytest.mark.parametrize("rotation", ["0", "20kB"])
def test_kills(db, tmp_path, rotation):
    rng = random.Random(1)
    db(LOG)
    files = SinkCopy(db, f"dir:{tmp_path}")
    files.once(f"--rotate-size={rotation}", route_by="tenant")
    with Writers(db, 2) as writers:
        for _ in range(amount(8, 100)):
            with files.follow() as follower:
                writers.wait_for_commits(rng.randrange(1, 120))
                follower.kill()
    taken = committed(tmp_path)
    files.once()
    assert_exact(db, tmp_path)
    assert all(committed(tmp_path)[path].startswith(data) for path, data in taken.items())


def test_crashes_of_the_server(tmp_path):
    """A crash takes the slot back to where the last checkpoint had it."""
    rng = random.Random(2)
    with Server() as server:
        db = Database(server)
        db(LOG)
        files = SinkCopy(db, f"dir:{tmp_path}")
        with files.follow(route_by="tenant") as follower:
            for round in range(1000, 1000 + amount(3, 20)):
                for _ in range(30):
                    write(db, rng)
                server.stop("immediate")
                server.start()
                db.connection = server.connect(db.name)
                db("INSERT INTO log VALUES (0, %s)", round)
                follower.wait_until(lambda: f'"n":{round}' in (tmp_path / "0.jsonl").read_text(),
                                    "the stream")
        assert_exact(Session(db.connection), tmp_path)


def test_a_full_disk(db, tmp_path):
    rng = random.Random(3)
    db(LOG)
    files = SinkCopy(db, f"dir:{tmp_path}")
    with files.follow(route_by="tenant") as follower:
        for room in 1, 777, 5001:
            failures = follower.output().count("trying again")
            limit = (tmp_path / "0.jsonl").stat().st_size + room
            resource.prlimit(follower.process.pid, resource.RLIMIT_FSIZE, (limit, UNLIMITED))
            for _ in range(60):
                write(db, rng)
            follower.wait_until(lambda: follower.output().count("trying again") > failures + 1,
                                "two failures")
            resource.prlimit(follower.process.pid, resource.RLIMIT_FSIZE, (UNLIMITED, UNLIMITED))
            db("INSERT INTO log VALUES (0, -%s)", room)
            follower.wait_until(lambda: f'"n":-{room}' in (tmp_path / "0.jsonl").read_text(),
                                "the stream")
        assert "Make room" in follower.output()
    assert_exact(db, tmp_path)


def test_an_interrupted_load_leaves_nothing(db, tmp_path):
    db(LOG + "; INSERT INTO log SELECT 0, generate_series(1, 5000)")
    files = SinkCopy(db, f"dir:{tmp_path}")
    holder = db.session()
    holder("BEGIN; SELECT pg_current_xact_id()")
    with files.start(route_by="tenant") as follower:
        resource.prlimit(follower.process.pid, resource.RLIMIT_FSIZE, (100_000, UNLIMITED))
        holder("COMMIT")
        follower.wait_for_output("trying again")
        follower.kill()
    db("DELETE FROM log WHERE n < 100")
    assert files.once() == ""
    assert_exact(db, tmp_path)


@pytest.mark.parametrize("seed", range(amount(3, 40)))
def test_power_failures(db, tmp_path, seed):
    """What came after the last sync may be cut anywhere, and have holes."""
    rng = random.Random(seed)
    db(LOG)
    files = SinkCopy(db, f"dir:{tmp_path}")
    files.once(f"--slot=power{seed}", route_by="tenant")
    synced = {path: path.read_bytes() for path in tmp_path.iterdir()}
    db(f"SELECT pg_copy_logical_replication_slot('power{seed}', 'kept{seed}')")
    for _ in range(30):
        write(db, rng)
    files.once()
    whole = {path: path.read_bytes() for path in tmp_path.glob("*.jsonl")}

    db(f"SELECT pg_drop_replication_slot('power{seed}') FROM pg_replication_slots"
       f" WHERE slot_name = 'power{seed}'")
    db(f"SELECT pg_copy_logical_replication_slot('kept{seed}', 'power{seed}')")
    for path, data in synced.items():
        tail = bytearray(whole.get(path, b"")[len(data):])
        del tail[rng.randrange(len(tail) + 1):]
        if rng.random() < 0.6:
            hole = rng.randrange(len(tail) + 1)
            tail[hole:hole + 512] = bytes(512)
        path.write_bytes(data + tail)
    assert files.once() == ""
    assert {path: path.read_bytes() for path in whole} == whole


def test_a_crash_within_a_rotation(db, tmp_path):
    db(LOG)
    files = SinkCopy(db, f"dir:{tmp_path}")
    files.once("--rotate-size=1", route_by="tenant")
    (tmp_path / "3.jsonl").rename(tmp_path / ".next.3.jsonl")
    db("TRUNCATE log")
    files.once("--rotate-size=0")
    assert transactions((tmp_path / "3.jsonl").read_bytes())[0][1]["op"] == "truncate"
