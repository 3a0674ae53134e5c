"""A resync ends or gives way, and never costs the application a transaction."""

import random
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from harness.brief import refused
from harness.database import Database
from harness.replica import Replica, canonical
from harness.resync import held_resync, resync, wait_until_waiting
from harness.server import Server, wait_until
from harness.writers import BackgroundSessions, OrderedWriters

STRONGER_LOCKS = ["ANALYZE a", "ALTER TABLE a ADD extra int", "LOCK a IN SHARE MODE", "LOCK a",
                  "TRUNCATE a", "CREATE INDEX ON a (n)"]


def create_tables(db, *names):
    db("".join(f"CREATE TABLE {name} (n int);" for name in names))


@pytest.fixture
def slot(db):
    db("CREATE EXTENSION filterdecode")
    create_tables(db, "a", "b")
    db("INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)")
    return db.slot()


@pytest.fixture
def pool():
    """Its threads end with the database's connections, should a test fail."""
    threads = ThreadPoolExecutor(4)
    yield threads
    threads.shutdown(wait=False)


def pid(session):
    return session.connection.get_backend_pid()


def is_queued(db, session):
    return db("SELECT 1 FROM pg_locks WHERE pid = %s AND NOT granted", pid(session))


def patient(db):
    """A session whose resync does not give up on a loaded machine."""
    return db.session(options="-c lock_timeout=100s")


def assert_resynced(slot, *tables, **options):
    events = slot.read(**options)
    replica = Replica()
    replica.apply(events[[event.get("resync") for event in events].index(True):])
    for table in tables:
        assert canonical(replica.rows(f"public.{table}")) == canonical(
            slot.db.result(f"TABLE {table}"))


MANY = [f"t{number}" for number in range(12)]


@pytest.mark.parametrize("orders", [
    ["ab"], ["ba"], ["ba", "a", "a"], ["cb", "ba"], [MANY[::-1]],
    [random.Random(1).sample(MANY, len(MANY))]],
    ids=["as named", "reversed", "with others", "chained", "many reversed", "many shuffled"])
def test_writers_that_never_pause(db, slot, orders):
    create_tables(db, "c", *MANY)
    tables = sorted({table for order in orders for table in order})
    with OrderedWriters(db, *orders) as writers:
        writers.wait_for_commits(16)
        resync(slot, *tables, session=patient(db))
        writers.wait_for_commits(16)
    assert_resynced(slot, *tables)


@pytest.mark.parametrize("order", [["p", "a"], ["a", "p"], ["p70", "a", "p3"]], ids=" ".join)
def test_writers_of_many_partitions(db, slot, order):
    db("CREATE TABLE p (n int, k int DEFAULT floor(100 * random())) PARTITION BY LIST (k);"
       + "".join(f"CREATE TABLE p{k} PARTITION OF p (k DEFAULT {k}) FOR VALUES IN ({k});"
                 for k in range(100)))
    with OrderedWriters(db, order) as writers:
        writers.wait_for_commits(16)
        resync(slot, "a", "p", session=patient(db))
    assert_resynced(slot, "a", "p", tables="a, p")


def queued_attempt(db, pool, slot, *tables, caller=None):
    """Starts a resync. Returns it, and a writer of the last table for which it is queued.

    Each writer begins before the previous one commits, so no attempt finds a pause.
    """
    caller = caller or patient(db)
    writers = [db.session(), db.session()]
    write = f"BEGIN; INSERT INTO {tables[-1]} VALUES (3)"
    writers[0](write)
    call = pool.submit(resync, slot, *tables, session=caller)
    wait_until_waiting(db, caller)

    def hand_over():
        assert not call.done(), call.result()
        writers.reverse()
        writers[0](write)
        writers[1]("COMMIT")
        return any(is_queued(db, caller) for _ in range(100))
    wait_until(hand_over, "an attempt")
    return call, writers[0]


def test_writers_go_on_while_an_old_one_stays_open(db, slot):
    with held_resync(slot, "a"):
        for _ in range(20):
            db("BEGIN; LOCK a IN ROW EXCLUSIVE MODE NOWAIT; INSERT INTO a VALUES (3); COMMIT")
    assert_resynced(slot, "a")


def test_writers_without_a_common_order(db, slot):
    """Under load they may leave a pause, in which the resync succeeds."""
    db("SET lock_timeout = '1s'")
    with OrderedWriters(db, "ab", "ba", count=12) as writers:
        writers.wait_for_commits(24)
        try:
            resync(slot, "a", "b")
        except psycopg2.errors.LockNotAvailable as error:
            assert error.diag.message_hint
            for table in "ab":
                resync(slot, table, session=patient(db))
    assert_resynced(slot, "b")
    assert db.value("SELECT deadlocks FROM pg_stat_database WHERE datname = %s", db.name) == 0


@pytest.mark.parametrize("setting, sqlstate", [
    ("lock_timeout", "55P03"), ("statement_timeout", "57014")])
@pytest.mark.parametrize("mode", ["ROW EXCLUSIVE", "SHARE UPDATE EXCLUSIVE"])
def test_timeouts(db, slot, setting, sqlstate, mode):
    holder = db.session()
    holder(f"BEGIN; LOCK b IN {mode} MODE")
    db(f"SET {setting} = '200ms'")
    with pytest.raises(psycopg2.Error) as caught:
        resync(slot, "a", "b")
    assert caught.value.pgcode == sqlstate
    assert setting != "lock_timeout" or f"Process {pid(holder)} holds" in str(caught.value)


@pytest.mark.parametrize("statement", STRONGER_LOCKS)
def test_a_writer_that_it_waits_for_wants_a_stronger_lock(db, slot, pool, statement):
    """The writer's deadlock check comes at once, and the resync's own would never."""
    writer = db.session(options="-c deadlock_timeout=1ms")
    caller = db.session(options="-c deadlock_timeout=1h")
    writer("BEGIN; INSERT INTO a VALUES (3)")
    call = pool.submit(resync, slot, "a", session=caller)
    wait_until_waiting(db, caller)
    writer(f"{statement}; COMMIT")
    with refused("40P01", f"Process {pid(writer)} "):
        call.result()


def test_a_chain_of_waiters(db, slot, pool):
    writer, middle, caller = (db.session(options="-c deadlock_timeout=1ms") for _ in range(3))
    middle("BEGIN; UPDATE b SET n = 4 WHERE n = 2; LOCK b")
    writer("BEGIN; INSERT INTO a VALUES (3)")
    call = pool.submit(resync, slot, "a", session=caller)
    wait_until_waiting(db, caller)
    analysis = pool.submit(middle, "ANALYZE a; COMMIT")
    wait_until(lambda: is_queued(db, middle), "ANALYZE to wait")
    assert not call.done()
    writer("INSERT INTO b VALUES (5); COMMIT")
    analysis.result()
    with refused("40P01", f"Process {pid(writer)} "):
        call.result()


@pytest.mark.parametrize("statement, sqlstate", [
    ("ANALYZE a", None), ("LOCK a", None), ("CREATE INDEX ON a (n)", None),
    ("TRUNCATE a", "40001"), ("ALTER TABLE a RENAME n TO m", "40001"), ("DROP TABLE a", "40001"),
    ("CREATE TABLE child () INHERITS (a); INSERT INTO child VALUES (4)", "40001")])
def test_a_writer_wants_a_stronger_lock_while_it_is_queued(db, slot, pool, statement, sqlstate):
    """If the attempt has just ended, the resync gives way as it does when it waits."""
    call, writer = queued_attempt(db, pool, slot, "a")
    writer(f"{statement}; COMMIT")
    error = call.exception()
    assert (error and error.pgcode) in (sqlstate, "40P01")
    if error is None:
        assert_resynced(slot, "a")


def test_a_writer_wants_a_table_that_an_attempt_has_locked(db, slot, pool):
    call, writer = queued_attempt(db, pool, slot, "a", "b")
    writer("INSERT INTO a VALUES (4); COMMIT")
    call.result()
    assert_resynced(slot, "a", "b")


def test_it_keeps_no_lock_while_it_waits_for_its_first_ones(db, slot, pool):
    holder, caller = db.session(), patient(db)
    holder("BEGIN; LOCK b")
    call = pool.submit(resync, slot, "a", "b", session=caller)
    wait_until_waiting(db, caller)
    holder("TRUNCATE a; INSERT INTO a VALUES (5); COMMIT")
    assert call.result() == 2
    assert_resynced(slot, "a", "b")


def test_the_application_waits_for_a_lock_that_the_caller_took_earlier(db, slot, pool):
    holder, caller = db.session(options="-c deadlock_timeout=1ms"), db.session()
    holder("BEGIN; ANALYZE a")
    caller("BEGIN; TABLE a")
    call = pool.submit(resync, slot, "a", session=caller)
    wait_until_waiting(db, caller)
    holder("TRUNCATE a; COMMIT")
    with refused("40P01"):
        call.result()


@pytest.mark.parametrize("wrapper", ["{}", "DO $$ BEGIN {} END $$"], ids=["plain", "procedural"])
def test_a_view_is_redefined_and_resynced_in_one_transaction(db, slot, wrapper):
    db("CREATE VIEW v AS SELECT n FROM a WHERE n < 500")
    verb = "PERFORM" if "DO" in wrapper else "SELECT"
    with OrderedWriters(db, "a") as writers:
        writers.wait_for_commits(16)
        patient(db)(wrapper.format(f"""CREATE OR REPLACE VIEW v AS SELECT n FROM a WHERE n > 100;
                                       {verb} filterdecode.resync('{slot.name}', 'a');"""))
    assert_resynced(slot, "v", views="v")


@pytest.mark.parametrize("statement, sqlstate", [
    ("LOCK a", None), ("ALTER TABLE a DROP n", "40001")])
def test_a_writer_wants_a_lock_that_conflicts_with_the_callers_view(db, slot, pool, statement,
                                                                    sqlstate):
    caller = patient(db)
    caller("BEGIN; CREATE VIEW v AS TABLE a")
    call, writer = queued_attempt(db, pool, slot, "a", caller=caller)
    ddl = pool.submit(writer, f"{statement}; COMMIT")
    error = call.exception()
    caller("COMMIT")
    ddl.result()
    assert (error and error.pgcode) in (sqlstate, "40P01")
    assert db.value("SELECT to_regclass('v') IS NULL") == (error is not None)


@pytest.mark.parametrize("before", [
    "INSERT INTO a VALUES (4)", "DECLARE c CURSOR FOR TABLE a", "TABLE a; SAVEPOINT s"])
def test_a_caller_that_needs_its_lock_on_the_table_never_queues(db, slot, pool, before):
    """A writer that joined the queue for a stronger lock would be aborted on the spot."""
    caller, writers = db.session(options="-c lock_timeout=1s"), [db.session(), db.session()]
    caller(f"BEGIN; {before}")
    writers[0]("BEGIN; INSERT INTO a VALUES (3)")
    call = pool.submit(resync, slot, "a", session=caller)
    while not call.done():
        writers.reverse()
        writers[0]("BEGIN; INSERT INTO a VALUES (3)")
        writers[1]("COMMIT")
        assert not is_queued(db, caller)
    with refused("55P03"):
        call.result()


@pytest.mark.parametrize("before", ["CREATE VIEW v AS TABLE a", "INSERT INTO a VALUES (3)"])
def test_a_caller_overtakes_ddl_that_waits_for_its_own_lock(db, slot, pool, before):
    """Everyone else is queued behind that DDL, so waiting for a pause would stall them all."""
    caller, migration = patient(db), db.session()
    caller(f"BEGIN; {before}")
    ddl = pool.submit(migration, "ALTER TABLE a ADD extra int")
    wait_until(lambda: is_queued(db, migration), "the DDL to wait")
    expected = caller.value("SELECT count(*) FROM a")
    assert resync(slot, "a", session=caller) == expected
    caller("COMMIT")
    ddl.result()
    assert sum(event["op"] == "insert" and "resync" in event for event in slot.read()) == expected


def test_a_caller_overtakes_maintenance_that_waits_for_the_resync(db, slot, pool):
    caller, writer, maintenance = patient(db), db.session(), db.session()
    caller("BEGIN; TABLE a")
    writer("BEGIN; INSERT INTO a VALUES (3)")
    call = pool.submit(resync, slot, "a", session=caller)
    wait_until_waiting(db, caller)
    analysis = pool.submit(maintenance, "ANALYZE a")
    wait_until(lambda: is_queued(db, maintenance), "ANALYZE to wait")
    writer("COMMIT")
    assert call.result() == 2
    caller("COMMIT")
    analysis.result()
    assert_resynced(slot, "a")


class Maintenance(BackgroundSessions):
    """Writes, and then asks for a stronger lock. Only the resync could deadlock with it."""

    def transaction(self, session, number, rng):
        statement = rng.choice(["ANALYZE {}", "LOCK {}", "LOCK {} IN SHARE MODE"])
        session(f"""BEGIN; INSERT INTO b VALUES (3); SELECT pg_sleep({rng.uniform(0, 0.02)});
                    {statement.format(rng.choice("ab"))}; COMMIT""")


def test_stronger_locks_at_random_moments(db, slot):
    with Maintenance(db, 1) as application:
        for _ in range(25):
            try:
                resync(slot, "a", "b")
            except psycopg2.errors.DeadlockDetected as error:
                assert "resync gave way" in str(error)
            else:
                application.wait_for_commits(1)


def test_resyncs_at_the_same_time(db, slot, pool):
    with OrderedWriters(db, "ba", count=4):
        for call in [pool.submit(resync, slot, *tables, session=patient(db))
                     for tables in ("ab", "ba", "b")]:
            call.result()
    assert_resynced(slot, "b")


@pytest.mark.parametrize("before", ["SELECT", "SELECT FROM a LIMIT 1"], ids=["unused", "used"])
def test_it_cancels_an_autovacuum(before):
    with Server(autovacuum="on", autovacuum_naptime=1) as server, Database(server) as db:
        db("""CREATE EXTENSION filterdecode;
              CREATE TABLE a (n int) WITH (autovacuum_vacuum_cost_delay = 100,
                                           autovacuum_vacuum_cost_limit = 1);
              INSERT INTO a SELECT generate_series(1, 100000)""")
        slot = db.slot()
        wait_until(lambda: db("SELECT 1 FROM pg_locks WHERE relation = 'a'::regclass"),
                   "the autovacuum")
        db(f"BEGIN; {before}")
        assert resync(slot, "a") == 100000
        db("COMMIT")
        assert "canceling autovacuum task" in server.log()
