"""A decoding process does not grow, whatever passes through it.

A view puts the process's memory use into the stream. That covers every memory
context but the server's queues, so also the caches and the transaction's.
"""

import re
import subprocess

import psycopg2
import psycopg2.extras
import pytest

from harness.database import Session, Slot
from harness.saboteur import install_saboteur
from harness.soak import FORMATS, amount

ROUNDS = 10
SLACK = 8 * 1024
PROBE = "INSERT INTO probe VALUES (1)"


@pytest.fixture
def slot(db):
    install_saboteur(db)
    db("""CREATE SCHEMA feeds;
          CREATE TABLE probe (id int);
          CREATE VIEW feeds.probe AS SELECT 'bytes=' || memory_in_use(id) || ';' AS use FROM probe;
          CREATE TYPE mood AS ENUM ('calm');
          CREATE TABLE t (id int PRIMARY KEY, v text, m mood DEFAULT 'calm', n numeric[]);
          CREATE VIEW feeds.t AS SELECT id, upper(v) AS v, m, n FROM t WHERE id % 2 = 0""")
    return db.slot()


def measure(slot, **options):
    """The probes' readings in a walsender, which works on a copy of the slot."""
    db = slot.db
    db("SELECT pg_copy_logical_replication_slot(%s, 'measured')", slot.name)
    copy = Slot(db, "measured")
    command = copy.recvlogical_command({"views": "feeds.*", **options})
    end = db.value("SELECT pg_current_wal_flush_lsn()")
    with subprocess.Popen([*command, "--endpos", end], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as client:
        found = subprocess.run(["grep", "-ao", "bytes=[0-9]*;"], stdin=client.stdout,
                               capture_output=True, text=True, env={"LC_ALL": "C"}).stdout
    copy.wait_until_idle()
    db("SELECT pg_drop_replication_slot('measured')")
    assert client.returncode == 0, db.server.log()[-2000:]
    return [int(number) for number in re.findall(r"\d+", found)]


def growth(readings):
    """The first rounds fill the caches. Garbage may come and go, but must not add up."""
    assert len(readings) == ROUNDS
    return min(readings[-3:]) - max(readings[1:3])


def assert_flat(slot, **options):
    """Without batches, whose buffer takes a few rounds to reach its fixed size."""
    readings = {name: measure(slot, batch="off", **chosen, **options)
                for name, chosen in FORMATS.items()}
    assert max(map(growth, readings.values())) <= SLACK, str(readings)


def repeat(db, count, statements):
    """Runs PL/pgSQL with the counter i, a transaction each time, and probes after each round."""
    each = count // ROUNDS
    for start in range(0, count, each):
        db(f"""DO $do$ BEGIN FOR i IN {start + 1}..{start + each} LOOP
                   {statements}; COMMIT; END LOOP; END $do$""")
        db(PROBE)


def write_one_transaction(db, rows):
    each = rows // ROUNDS
    db("BEGIN")
    for start in range(0, rows, each):
        db("INSERT INTO t SELECT i, 'v', 'calm', '{1.5}' FROM generate_series(%s, %s) i",
           start + 1, start + each)
        db(PROBE)
    db("COMMIT")


@pytest.mark.parametrize("context", [0, 1, 2], ids=["cache", "transaction", "decoding"])
def test_the_smallest_leak_would_show(db, slot, context):
    db(f"CREATE OR REPLACE VIEW feeds.t AS SELECT id, v, m, n FROM t "
       f"WHERE NOT leak({context} + 0 * id)")
    write_one_transaction(db, 2000)
    assert growth(measure(slot)) > SLACK


def test_rows_sent_and_filtered_in_one_transaction(db, slot):
    db("ALTER TABLE t DROP CONSTRAINT t_pkey")
    write_one_transaction(db, amount(20_000, 10_000_000))
    assert_flat(slot)


def test_rows_that_are_skipped_in_one_transaction(db, slot):
    db("CREATE OR REPLACE VIEW feeds.t AS SELECT id, v, m, n FROM t WHERE 1 / (id % 2) = 1")
    # Warnings enlarge the send buffer, up to a limit, whenever the client happens to fall behind.
    # It never shrinks, so one large row takes it past that limit before the first reading.
    db("INSERT INTO t VALUES (2147483647, repeat('v', 256 * 1024))")
    write_one_transaction(db, amount(3000, 100_000))
    assert_flat(slot, on_error="skip")


def test_small_transactions_of_every_kind_of_change(db, slot):
    db("ALTER TABLE t REPLICA IDENTITY FULL, ALTER v SET STORAGE EXTERNAL")
    repeat(db, amount(1500, 50_000), """
        INSERT INTO t VALUES (2 * i, repeat('v', 2100)); UPDATE t SET n = '{1}' WHERE id = 2 * i;
        UPDATE t SET id = -1 - id WHERE id = 2 * i; DELETE FROM t WHERE id = -1 - 2 * i;
        PERFORM pg_logical_emit_message(true, 'prefix', 'content')""")
    assert_flat(slot)


def test_redefinitions(db, slot):
    db("CREATE PUBLICATION p FOR TABLE probe, t")
    repeat(db, amount(200, 10_000), """
        EXECUTE format('CREATE OR REPLACE VIEW feeds.t AS SELECT id, v || %L AS v, m, n FROM t
                        WHERE id <> -%s', i, i);
        INSERT INTO t VALUES (2 * i);
        EXECUTE format('ALTER PUBLICATION p SET TABLE probe, t WHERE (id <> -%s)', i);
        INSERT INTO t VALUES (2 * i + 1)""")
    assert_flat(slot, publications="p")


def test_tables_that_come_and_go(db, slot):
    repeat(db, amount(200, 10_000), """
        CREATE TABLE brief () INHERITS (t); INSERT INTO brief VALUES (2); TRUNCATE brief;
        CREATE TABLE unread (id int); INSERT INTO unread VALUES (1);
        COMMIT; DROP TABLE brief, unread""")
    assert_flat(slot)


def fail_through_sql(session, slot, options):
    slot.through(session).messages("peek_binary", options)


def fail_through_walsender(session, slot, options):
    with session.connection.cursor() as cursor:
        cursor.start_replication(slot.name, options=options)


@pytest.mark.parametrize("walsender", [False, True], ids=["sql", "walsender"])
def test_failed_calls_on_one_connection(db, slot, walsender):
    db("INSERT INTO t VALUES (2), (0)")
    mistakes = [{"querry": "TABLE t"}, {"query": "SELECT now() FROM t"}, {"views": "feeds.t, x"}]
    if walsender:
        session = Session(psycopg2.connect(
            db.dsn(), connection_factory=psycopg2.extras.LogicalReplicationConnection))
        fail = fail_through_walsender
    else:
        session, fail = db.session(), fail_through_sql
        mistakes.append({"query": "SELECT id, m, 1 / id AS x FROM t"})
    calls = [{**chosen, **mistake} for chosen in FORMATS.values() for mistake in mistakes]

    readings = []
    for _ in range(ROUNDS):
        for options in calls * -(-amount(200, 10_000) // (ROUNDS * len(calls))):
            with pytest.raises((psycopg2.DataError, psycopg2.ProgrammingError,
                                psycopg2.NotSupportedError)):
                fail(session, slot, options)
        readings.append(session.value("SELECT memory_in_use(0)"))
    session.connection.close()
    assert growth(readings) <= SLACK, readings


@pytest.mark.parametrize("name", FORMATS)
def test_a_huge_value_arrives_whole(db, slot, name):
    size = min(amount(5, 500), 500) * 2 ** 20
    db("CREATE TABLE huge (v text); CREATE VIEW feeds.huge AS TABLE huge")
    db(f"INSERT INTO huge VALUES ('<' || repeat('0123456789abcdef', {size // 16}) || '>')")
    result = slot.recvlogical(views="feeds.*", **FORMATS[name])
    assert result.returncode == 0, result.stderr
    start = result.stdout.index(b"<0123") + 1
    assert result.stdout.count(b"0123456789abcdef", start, start + size) == size // 16
    assert result.stdout[start + size:start + size + 1] == b">"
