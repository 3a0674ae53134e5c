"""Kills, crashes and lost connections lose and repeat nothing, and readers see whole commits."""

import random
import signal
from contextlib import ExitStack

import pytest

from harness.database import Database, Session
from harness.program import Copy, contents
from harness.server import Server, wait_until
from harness.soak import amount
from harness.writers import BackgroundSessions

# The log has no key, so an event that was applied twice would stay.
BANK = """CREATE TABLE accounts (id int PRIMARY KEY, balance int);
          INSERT INTO accounts SELECT i, 0 FROM generate_series(0, 49) i;
          CREATE TABLE log (amount int); ALTER TABLE log REPLICA IDENTITY FULL"""
BALANCED = "SELECT (SELECT sum(balance) FROM accounts) = (SELECT coalesce(sum(amount), 0) FROM log)"
OTHERS = "FROM pg_stat_activity WHERE application_name = 'filterdecode' AND datname = %s"


def deposit(session, rng, count=1):
    for _ in range(count):
        session("UPDATE accounts SET balance = balance + %s WHERE id = %s;"
                "INSERT INTO log VALUES (%s)", paid := rng.randrange(99), rng.randrange(50), paid)


class Depositors(BackgroundSessions):
    def transaction(self, session, number, rng):
        self._stop.wait(0.001)
        deposit(session, rng)


def test_kills_and_lost_connections(copy):
    rng = random.Random(1)
    copy.source(BANK)
    copy.once()

    with Depositors(copy.source, 2) as depositors:
        for round in range(amount(6, 60)):
            with copy.follow() as follower:
                for _ in range(rng.randrange(1, 9)):
                    depositors.wait_for_commits(10)
                    assert copy.target.value(BALANCED)
                if round % 2:
                    victim = rng.choice([copy.source, copy.target])
                    victim(f"SELECT pg_terminate_backend(pid) {OTHERS}", victim.name)
                    follower.wait_for_output("trying again")
                    seen = copy.source.value("SELECT count(*) FROM log")
                    follower.wait_until(
                        lambda: copy.target.value("SELECT count(*) FROM log") >= seen, "new rows")
                follower.kill()
            assert "repair" not in follower.output()

    assert copy.once() == ""
    copy.assert_equal()


def test_a_crash_of_either_server():
    """The target's WAL writer is slow, so a crash loses what was committed without waiting."""
    rng = random.Random(2)
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(wal_writer_delay=delay, wal_writer_flush_after="1GB"))
                   for delay in ("200ms", "10s")]
        source, target = (Database(server) for server in servers)
        source(BANK)
        follower = stack.enter_context(Copy(source, target).follow())

        def reconnect(db):
            return Session(db.server.connect(db.name))

        for crashing in servers * amount(1, 8):
            deposit(reconnect(source), rng, 200)
            follower.wait_until(lambda: contents(reconnect(target)) == contents(reconnect(source)),
                                "the deposits")
            deposit(reconnect(source), rng, 20)
            crashing.stop("immediate")
            crashing.start()
        deposit(reconnect(source), rng)
        follower.wait_until(lambda: contents(reconnect(target)) == contents(reconnect(source)),
                            "the deposits")

        # The source can shut down cleanly only if its position is confirmed when it asks.
        servers[0].stop("fast")
        assert "repair" not in follower.output()


def test_only_a_stored_position_is_confirmed_and_an_idle_slot_moves(copy):
    copy.source(BANK + "; CREATE TABLE hidden (n int)")
    confirmed = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE database = %s"

    with copy.follow(exclude_tables="hidden") as follower:
        blocker = copy.target.session()
        blocker("BEGIN; LOCK log")
        before = copy.source.value("SELECT pg_current_wal_insert_lsn()")
        deposit(copy.source, random.Random(3))
        follower.wait_until(lambda: copy.target.value(
            f"SELECT count(*) {OTHERS} AND wait_event_type = 'Lock'", copy.target.name), "a wait")
        assert copy.source.value(f"SELECT ({confirmed}) <= %s", copy.source.name, before)
        blocker("ROLLBACK")

        copy.source("INSERT INTO hidden VALUES (1)")
        end = copy.source.value("SELECT pg_current_wal_flush_lsn()")
        follower.wait_until(lambda: copy.source.value(
            f"SELECT ({confirmed}) >= %s", copy.source.name, end), "the slot")


def test_a_slow_target_does_not_time_the_stream_out(copy):
    copy.source(BANK + f"; ALTER DATABASE {copy.source.name} SET wal_sender_timeout = '1s'")

    with copy.follow() as follower:
        blocker = copy.target.session()
        blocker("BEGIN; LOCK log")
        copy.source("INSERT INTO log SELECT 0 FROM generate_series(1, 200000)")
        follower.wait_until(lambda: copy.target.value(
            f"SELECT bool_or(now() > query_start + '2.5 s') {OTHERS} AND wait_event_type = 'Lock'",
            copy.target.name), "a long wait")
        blocker("ROLLBACK")
        follower.wait_until(lambda: copy.target.value("SELECT count(*) FROM log"), "the rows")

    assert "trying again" not in follower.output()
    assert copy.target.value("SELECT count(*) FROM log") == 200000


def test_two_programs_cannot_work_on_one_copy(copy):
    copy.source(BANK)

    with copy.follow():
        assert 'another "filterdecode copy" is working' in copy.run("copy", status=2).stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_load_resumes(copy, number):
    """An event trigger of the target's lets the test hold up one table's load."""
    copy.source(BANK + "; CREATE TABLE held (id int PRIMARY KEY); INSERT INTO held VALUES (1)")
    copy.target("""
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
        CREATE FUNCTION arm() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            IF 'public.held' IN (SELECT object_identity FROM pg_event_trigger_ddl_commands()) THEN
                CREATE TRIGGER hold BEFORE INSERT ON public.held
                    FOR EACH ROW EXECUTE FUNCTION public.hold();
                ALTER TABLE public.held ENABLE ALWAYS TRIGGER hold;
            END IF; END $$;
        CREATE EVENT TRIGGER arm ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
            EXECUTE FUNCTION arm();
        ALTER EVENT TRIGGER arm ENABLE ALWAYS; SELECT pg_advisory_lock(1)""")

    with copy.start("-j", "3") as follower:
        follower.wait_until(lambda: copy.target.column(
            "SELECT table_name FROM filterdecode_copy.stale") == ["held"], "the other tables")
        assert "loading" in copy.run("status").stdout
        follower.process.send_signal(number)
        follower.process.wait()
    copy.target("SELECT pg_advisory_unlock_all()")
    deposit(copy.source, random.Random(4), 5)
    copy.source("INSERT INTO held VALUES (2); ALTER TABLE accounts ADD owner text DEFAULT 'me'")
    assert "not complete" in copy.run("verify", status=2).stderr

    log = copy.once()

    assert "repaired public.held" in log and "accounts" not in log
    copy.assert_equal()
    assert copy.target.value("SELECT count(*) FROM pg_indexes WHERE schemaname = 'public'") == 2


def test_a_kill_at_any_moment_of_the_first_run(db, server):
    """The n-th statement that the servers log is the moment."""
    db(BANK + "; CREATE VIEW total AS SELECT sum(balance) FROM accounts")
    rng = random.Random(5)

    for moment in rng.sample(range(5, 130), amount(5, 100)):
        with Database(server) as target:
            copy = Copy(db, target)
            copy.ends = [f"{end} options='-c log_statement=all'" for end in copy.ends]
            logged = len(server.log())
            with copy.start() as follower:
                wait_until(lambda: server.log()[logged:].count("LOG: ") >= moment, "the moment")
                follower.kill()
            deposit(db, rng)
            copy.once()
            copy.assert_equal()
            copy.assert_same_schema()
            copy.run("drop")


def test_a_migration_that_waits_for_the_load_does_not_hang_it(copy):
    copy.source("".join(f"CREATE TABLE t{n} AS SELECT generate_series(1, 9) AS id;"
                        f"ALTER TABLE t{n} ADD PRIMARY KEY (id);" for n in range(20)))
    locked = "SELECT count(*) FROM pg_locks WHERE relation = 't9'::regclass"

    with copy.start("-j", "4") as follower:
        follower.wait_until(lambda: copy.source.value(locked) or "following" in follower.output(),
                            "the load")
        copy.source("ALTER TABLE t9 ALTER id TYPE bigint USING id * 2")
        follower.wait_until(copy.is_equal, "the migration")
