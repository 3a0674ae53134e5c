"""verify, finish, status, drop, check and suggest-masks, and the command line."""

import os
import pty
import re
import subprocess

import pytest

from harness.database import Database
from harness.program import ENVIRONMENT, Copy, ordinary_roles, run
from harness.server import Server, wait_until
from harness.writers import Writers

TABLES = """CREATE TABLE t (id int PRIMARY KEY, tenant int, note text);
            INSERT INTO t SELECT i, 0, 'note' FROM generate_series(1, 20) i;
            CREATE TABLE log (n numeric); ALTER TABLE log REPLICA IDENTITY FULL;
            INSERT INTO log VALUES (1.0), (1.0), (2)"""
STATE = "SELECT 1 FROM pg_namespace WHERE nspname = 'filterdecode_copy'"


@pytest.fixture
def loaded(copy):
    copy.source(TABLES)
    copy.once()


def test_verify_while_writes_go_on(copy, loaded):
    with Writers(copy.source, 50) as writers:
        assert "equals" in copy.run("verify").stdout
        with copy.follow() as follower:
            for _ in range(2):
                writers.wait_for_commits(20)
                assert "equals" in copy.run("verify").stdout
            copy.source("INSERT INTO log VALUES (3)")
            follower.wait_until(lambda: copy.target("SELECT 1 FROM log WHERE n = 3"), "the row")


def test_verify_names_the_rows_and_repairs_only_those(copy, loaded):
    copy.target("""DELETE FROM t WHERE id BETWEEN 2 AND 8; UPDATE t SET note = NULL WHERE id = 10;
                   INSERT INTO t VALUES (99); DELETE FROM log WHERE ctid = '(0,1)';
                   UPDATE log SET n = 2.0 WHERE n = 2""")
    versions = "SELECT xmin::text, ctid FROM t WHERE id BETWEEN 11 AND 20 ORDER BY id"
    untouched = copy.target(versions)

    assert copy.run("verify", status=1).stdout.splitlines() == [
        "table public.log differs",
        "  1 row only on the target: (n) = (2.0)",
        "  2 rows missing on the target: (n) = (2), (1.0)",
        "table public.t differs",
        "  1 row only on the target: (id) = (99)",
        "  7 rows missing on the target: (id) = (2), (3), (4), (5), (6), ...",
        "  1 row with other values: (id) = (10)",
        "2 of 2 tables differ"]
    assert "differs" in copy.run("finish", status=1).stderr
    copy.run("verify", "--repair")

    copy.assert_equal()
    assert copy.target(versions) == untouched
    copy.run("verify")


def test_verify_serves_a_subscription(copy):
    copy.source(TABLES + "; CREATE EXTENSION filterdecode; CREATE PUBLICATION p FOR TABLE t")
    copy.target("CREATE TABLE t (note text, id bigint PRIMARY KEY, tenant int, own int DEFAULT 1)")
    slot = copy.source.slot("pgoutput").name
    copy.target(f"CREATE SUBSCRIPTION s CONNECTION '{copy.ends[0]}' PUBLICATION p"
                f" WITH (create_slot = false, slot_name = {slot})")
    try:
        wait_until(lambda: copy.target("SELECT 1 FROM pg_subscription_rel WHERE srsubstate = 'r'"),
                   "the subscription's copy")
        arguments = "--slot", slot, "-o", "publications=p"
        assert "--slot" in copy.run("verify", status=2).stderr
        assert "20 rows in 1 table" in copy.run("verify", *arguments).stdout

        copy.target("DELETE FROM t WHERE id = 5")
        assert "(id) = (5)" in copy.run("verify", *arguments, status=1).stdout
        copy.run("verify", "--repair", *arguments)
        assert copy.target.value("SELECT count(own) FROM t") == 20
    finally:
        copy.target("DROP SUBSCRIPTION s")


def test_repairing_a_subscriber_keeps_to_its_publication_and_fires_nothing(copy):
    copy.source(TABLES + '; CREATE PUBLICATION "a, B" FOR TABLE t WHERE (id < 3)')
    arguments = "--repair", "--slot", copy.source.slot("pgoutput").name
    assert "lacks the current version" in copy.run("verify", *arguments, status=2).stderr
    ordinary = ordinary_roles(copy.source, copy.target)
    assert "no subscription" in copy.run("verify", *arguments, status=2).stderr
    copy.target(f"""SET ROLE owner_{copy.target.name};
                    CREATE TABLE t (id int PRIMARY KEY, tenant int, note text);
                    CREATE TABLE own (id int REFERENCES t ON DELETE CASCADE);
                    INSERT INTO t VALUES (1); INSERT INTO own VALUES (1); RESET ROLE;
                    CREATE SUBSCRIPTION s CONNECTION '{copy.ends[0]}' PUBLICATION "a, B"
                        WITH (connect = false, slot_name = {arguments[-1]})""")
    try:
        assert "public.t would act" in ordinary.run("verify", *arguments, status=2).stderr
        copy.run("verify", *arguments)
    finally:
        copy.target("ALTER SUBSCRIPTION s SET (slot_name = NONE); DROP SUBSCRIPTION s")

    assert copy.target("TABLE t ORDER BY id") == [(1, 0, "note"), (2, 0, "note")]
    assert copy.target.column("TABLE own") == [1]


def test_finish_waits_for_the_writes_to_stop(copy):
    copy.source(TABLES + "; CREATE SEQUENCE used; CREATE SEQUENCE set")

    with copy.follow() as follower:
        with Writers(copy.source, 50):
            assert "writes are still arriving" in copy.run("finish", status=1).stderr
        writer = copy.source.session()
        writer("BEGIN; INSERT INTO log VALUES (5)")
        assert "has written to public.log" in copy.run("finish", status=1).stderr
        writer("SELECT nextval('used'), setval('set', 40, false); COMMIT")

        copy.run("finish")
        assert follower.process.wait(60) == 0

    copy.assert_equal()
    assert copy.target("SELECT nextval('used'), nextval('set')") == [(2, 40)]
    assert copy.slots() == copy.feeds() == [] and copy.target(STATE) == []


def test_finish_names_what_stays_behind(copy):
    copy.source(TABLES + """; CREATE UNLOGGED TABLE a (); CREATE UNLOGGED TABLE b ();
                CREATE MATERIALIZED VIEW m AS TABLE t; SELECT lo_create(0)""")

    for log in copy.once(), copy.run("finish").stderr:
        assert "left out unlogged table public.a and 1 more," in log
        assert "left out the large objects," in log
    assert "materialized view public.m has not followed" in log


def test_databases_that_are_read_only_for_the_application(copy):
    copy.source(TABLES)
    for db in copy.source, copy.target:
        db(f"ALTER DATABASE {db.name} SET default_transaction_read_only = on")
    copy.once()
    copy.run("finish")

    copy.assert_equal()
    assert copy.slots() == copy.feeds() == []


def test_a_source_that_takes_any_reader_for_a_synchronous_standby():
    with Server(synchronous_standby_names="*", synchronous_commit="local") as server:
        assert "synchronous_standby_names" in Copy(Database(server), Database(server)).once()


def test_status_and_drop(copy, loaded):
    copy.source("INSERT INTO t SELECT i FROM generate_series(100, 9000) i")

    status = copy.run("status").stdout
    assert re.search(r"state: +stopped\n.*\nlag: +\d+ kB of WAL\n", status)
    with copy.follow() as follower:
        follower.wait_until(lambda: re.search(r"following\n.* 8921  public.t\n",
                                              copy.run("status").stdout, re.S), "the status")
        copy.run("drop")
        assert follower.process.wait(60) == 0

    copy.assert_equal()
    assert copy.slots() == copy.feeds() == [] and copy.target(STATE) == []
    assert "no copy" in copy.run("status", status=2).stderr
    assert "the target is not empty" in copy.run("copy", status=2).stderr


def test_the_slot_of_a_target_that_was_made_anew_or_is_gone(copy, loaded):
    copy.target("DROP SCHEMA filterdecode_copy CASCADE; DROP TABLE t, log")
    assert '"filterdecode drop"' in copy.run("copy", status=2).stderr
    copy.run("drop")
    copy.once("--slot", "named")

    gone = copy.source.server.dsn("nonexistent")
    assert "--slot" in run("drop", copy.ends[0], gone, status=2).stderr
    run("drop", copy.ends[0], gone, "--slot=named")
    assert copy.slots() == copy.feeds() == []


def test_the_wrong_databases(copy, loaded, server):
    with Database(server) as other:
        assert "another database" in Copy(other, copy.target).run("copy", status=2).stderr
        assert "same database" in Copy(other, other).run("copy", status=2).stderr


def test_triggers_that_the_role_cannot_hold_back(copy):
    copy.source(TABLES)
    copy = ordinary_roles(copy.source, copy.target)
    copy.once()
    copy.target("ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES t ON DELETE CASCADE")

    grant = re.search("GRANT.*", copy.run("copy", status=2).stderr)[0]
    copy.target(grant)
    copy.once()


def test_check_and_suggest_masks_change_nothing(db):
    db("CREATE TABLE users (id int PRIMARY KEY, email text)")

    draft = run("suggest-masks", db.dsn()).stdout
    assert re.search(r"users.email += fake_email\(value\);", draft)
    assert run("check", db.dsn(), "-o", f"masks={draft}").stdout == (
        "public.users: ok\n  columns: id, email\n  key:     id\n")
    failed = run("check", db.dsn(), "-o", "row-filter=email = ''", status=1).stdout
    assert "fix:     ALTER TABLE public.users REPLICA IDENTITY FULL;" in failed
    assert db("SELECT 1 FROM pg_extension WHERE extname = 'filterdecode'") == []


def test_a_long_load_shows_its_progress_on_a_terminal(copy):
    """A domain's check makes the target slow."""
    copy.source("""CREATE DOMAIN slow AS text; CREATE TABLE t (id int PRIMARY KEY, note slow);
                   INSERT INTO t SELECT i, repeat('x', 1000) FROM generate_series(1, 2500) i;
                   ANALYZE t""")
    copy.target("CREATE DOMAIN slow AS text CHECK (pg_sleep(0.0001) IS NOT NULL)")
    screen, terminal = pty.openpty()

    subprocess.run([copy.bindir / "filterdecode", "copy", "--once", *copy.ends], stderr=terminal,
                   env=ENVIRONMENT, check=True)

    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert re.search(rb"loading: \d+%, about \d+ s left", shown.read(4096))


def test_passwords_never_show(tmp_path):
    password = "hunter2"
    with Server(log_statement="all") as server:
        source, target = Database(server), Database(server)
        source(f"{TABLES}; SET log_statement = none")
        source(f"CREATE ROLE guarded LOGIN SUPERUSER PASSWORD '{password}'")
        rules = server.data / "pg_hba.conf"
        rules.write_text("local all guarded scram-sha-256\n" + rules.read_text())
        source("SELECT pg_reload_conf()")
        wait_until(lambda: run("check", source.dsn("guarded"), status=None).returncode, "a reload")
        ends = [f"{db.dsn('guarded')} password={password}" for db in (source, target)]

        results = [run("copy", "--once", *ends), run("status", *ends), run("verify", *ends),
                   run("copy", ends[0], f"password={password} port=1 host={tmp_path}", status=2),
                   run("copy", ends[0], f"password=x {password}", status=2),
                   run("copy", ends[0], f"postgresql://u:{password}%zz@/db", status=2),
                   run("copy", *ends, ends[0], status=2), run(*ends, status=2)]

        dump = server.run("pg_dump", "-d", target.dsn())
        assert password not in "".join(r.stdout + r.stderr for r in results) + dump + server.log()


@pytest.mark.parametrize("conninfo, is_valid", [
    ("postgresql://u:x@hunter2@{socket}/db", False), ("postgresql://u:hunter2/x@/db", False),
    ("u:hunter2@host/db", False), ("user= password=hunter2", False),
    ("dbname=db;password=hunter2", False), ("postgresql://u:x%40hunter2@{socket}/db", True),
    ("postgresql://{socket}/db?user=a@b&password=hunter2", True),
    ("password=password=hunter2://@@", True)])
def test_a_password_that_libpq_would_take_for_something_else(tmp_path, conninfo, is_valid):
    result = run("check", conninfo.format(socket=str(tmp_path).replace("/", "%2F")), status=2,
                 PGHOST=str(tmp_path), PGPORT="1")

    assert ("could not connect" if is_valid else "not a valid connection string") in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize("arguments, message", [
    ([], "no command"), (["cpy"], 'unrecognized command "cpy"'), (["copy", "a"], "and a target"),
    (["status", "a", "b", "--once"], "has no option --once"), (["copy", "-j", "0"], "--jobs"),
    (["copy", "a", "b", "--slot=A"], "lower-case"), (["check", "--nonsense"], "--help")])
def test_a_bad_command_line(arguments, message):
    assert message in run(*arguments, status=2).stderr


def test_a_file_that_is_not_utf8(tmp_path):
    (tmp_path / "masks").write_text("a.b = value", encoding="utf-16")

    assert "line 1 of" in run("check", "a", "-o", f"masks=@{tmp_path}/masks", status=2).stderr


def test_help_and_version(db):
    db("CREATE EXTENSION filterdecode")

    assert "suggest-masks" in run("--help").stdout == run("copy", "--help").stdout
    assert run("--version").stdout.split()[1] == db.value(
        "SELECT extversion FROM pg_extension WHERE extname = 'filterdecode'")
