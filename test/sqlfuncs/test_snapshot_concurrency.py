"""The slot's snapshot meets its stream exactly, whatever others are doing."""

import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from harness.database import Slot, parse_json
from harness.replica import Replica, canonical
from harness.server import wait_until

QUERY = "SELECT id, n FROM t WHERE tenant = 1"
LOAD = f"SELECT filterdecode.snapshot('query', '{QUERY}')"
BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"


@pytest.fixture(autouse=True)
def table(db):
    db("""CREATE EXTENSION filterdecode;
          CREATE TABLE t (id serial PRIMARY KEY, tenant int, n int);
          ALTER TABLE t REPLICA IDENTITY FULL;
          INSERT INTO t (tenant, n) SELECT i % 2, 0 FROM generate_series(1, 300) i""")


def write(session, seed, stop, commits):
    chance = random.Random(seed)
    while not stop.is_set():
        session(chance.choice([
            "INSERT INTO t (tenant, n) VALUES (%s %% 2, 0)",
            "UPDATE t SET n = n + 1 WHERE id = %s",
            "UPDATE t SET tenant = 1 - tenant WHERE id = %s",
            "UPDATE t SET id = -id WHERE id = %s AND id %% 7 = 0",
            "DELETE FROM t WHERE id = %s AND id %% 5 = 0",
        ]), chance.randint(1, 400))
        commits.append(seed)
        stop.wait(0.001)


def load_by_another_connection(db, name, let_writers_run):
    """Not with SNAPSHOT 'export', whose rows the server can prune before it returns."""
    sender = db.session(replication="database")
    sender(BEGIN)
    sender(f"CREATE_REPLICATION_SLOT {name} LOGICAL filterdecode (SNAPSHOT 'use')")
    exported = sender.value("SELECT pg_export_snapshot()")
    let_writers_run()
    db(f"{BEGIN}; SET TRANSACTION SNAPSHOT '{exported}'")
    lines = db.column(LOAD)
    db("COMMIT")
    return lines


def load_by_psql(db, name, let_writers_run):
    command = [db.server.bindir / "psql", db.dsn() + " replication=database", "-XAtq",
               "-v", "FETCH_COUNT=50", "-v", "ON_ERROR_STOP=1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as psql:
        print(f"{BEGIN};\nCREATE_REPLICATION_SLOT {name} LOGICAL filterdecode (SNAPSHOT 'use');",
              file=psql.stdin, flush=True)
        assert psql.stdout.readline().startswith(name)
        let_writers_run()
        output, _ = psql.communicate(f"{LOAD};\nCOMMIT;\n")
    assert psql.returncode == 0
    return output.splitlines()


@pytest.mark.parametrize("load", [load_by_another_connection, load_by_psql])
def test_no_gap_and_no_overlap(db, load):
    stop, commits, name = threading.Event(), [], f"load_{db.name}"

    def let_writers_run():
        goal = len(commits) + 150
        wait_until(lambda: len(commits) > goal, "more writes")

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, db.session(), seed, stop, commits) for seed in range(3)]
        try:
            let_writers_run()
            lines = load(db, name, let_writers_run)
            let_writers_run()
        finally:
            stop.set()
        for writer in writers:
            writer.result()

    replica = Replica()
    replica.apply(map(parse_json, lines))
    assert canonical(replica.rows("public.t")) != canonical(db.result(QUERY))
    replica.apply(Slot(db, name).read(query=QUERY))
    assert canonical(replica.rows("public.t")) == canonical(db.result(QUERY))


@pytest.mark.parametrize("ddl", ["TRUNCATE t", "ALTER TABLE t ALTER n TYPE bigint"])
def test_a_table_that_would_look_empty_is_refused(db, ddl):
    db(f"{BEGIN}; SELECT 1")
    db.session()(ddl)
    with pytest.raises(psycopg2.errors.SerializationFailure):
        db(LOAD)


def test_ones_own_truncate_is_no_obstacle(db):
    db("BEGIN; TRUNCATE t; INSERT INTO t VALUES (1, 1, 1)")
    assert len(db(LOAD)) == 1


def test_the_rule_is_read_after_waiting_for_its_lock(db):
    db("CREATE VIEW v AS SELECT id FROM t")
    changer, reader = db.session(), db.session()
    changer("BEGIN; CREATE OR REPLACE VIEW v AS SELECT id FROM t WHERE id = 7")
    with ThreadPoolExecutor() as pool:
        lines = pool.submit(reader.column, "SELECT filterdecode.snapshot('views', 'v')")
        try:
            wait_until(lambda: db("SELECT 1 FROM pg_locks WHERE relation = 'v'::regclass "
                                  "AND NOT granted"), "the reader to wait")
        finally:
            changer("COMMIT")
        assert [parse_json(line)["new"] for line in lines.result()] == [{"id": 7}]


def test_all_tables_are_locked_from_the_first_row(db):
    db("CREATE TABLE unread (id int); CREATE TABLE other (id int)")
    db("BEGIN; SELECT filterdecode.snapshot('tables', 't, unread') LIMIT 1")
    db.session()("BEGIN; LOCK other NOWAIT")
    with pytest.raises(psycopg2.errors.LockNotAvailable):
        db.session()("BEGIN; LOCK unread NOWAIT")
