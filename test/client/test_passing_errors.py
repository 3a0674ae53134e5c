"""An error that only echoes a passing condition is tried again, and one that stays is not."""

import os
import shutil
import signal

import pytest

from harness.program import Follower
from harness.server import BINDIR

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)"
WALSENDERS = """SELECT pid FROM pg_stat_activity
                WHERE datname = current_database() AND backend_type = 'walsender'"""

# While advisory lock 1 is taken, this holds a snapshot up between listing and locking its tables.
SLOW_DESCRIBE = f"""
    ALTER FUNCTION filterdecode.describe RENAME TO describe_at_once;
    CREATE FUNCTION filterdecode.describe(VARIADIC text[]) RETURNS %s
    LANGUAGE plpgsql SET lock_timeout = 0 AS $$ BEGIN
        RETURN QUERY SELECT * FROM filterdecode.describe_at_once(VARIADIC $1);
        IF EXISTS ({WALSENDERS} AND query ~ 'pg_export_snapshot') THEN
            PERFORM pg_advisory_xact_lock_shared(1);
        END IF;
    END $$"""


def wait_for_exporter(copy, follower):
    """Returns the process that creates a slot, once it waits for an open transaction."""
    waiting = f"{WALSENDERS} AND wait_event = 'transactionid'"
    follower.wait_until(lambda: copy.source(waiting), "the snapshot")
    return copy.source.value(waiting)


def test_the_exporter_dies_before_its_snapshot_is_imported(copy):
    """A stopped postmaster holds up the connection that is to import it."""
    copy.source(TABLE)
    postmaster = int((copy.source.server.data / "postmaster.pid").read_text().split()[0])
    writer = copy.source.session()
    writer("BEGIN; INSERT INTO t VALUES (2, 2)")

    with copy.start() as follower:
        exporter = wait_for_exporter(copy, follower)
        os.kill(postmaster, signal.SIGSTOP)
        try:
            writer("COMMIT")
            follower.wait_until(lambda: copy.source(
                f"{WALSENDERS} AND query ~ 'pg_export_snapshot' AND state ~ 'idle'"), "the export")
            copy.source("SELECT pg_terminate_backend(%s)", exporter)
            follower.wait_until(lambda: exporter not in copy.source.column(WALSENDERS), "its end")
        finally:
            os.kill(postmaster, signal.SIGCONT)
        follower.wait_for_output("following the source")

    assert "trying again" in follower.output()
    copy.assert_equal()


@pytest.mark.parametrize("command", ["copy", "verify", "finish"])
def test_a_table_is_dropped_before_the_snapshot_locks_it(copy, command):
    copy.source(f"{TABLE}; CREATE EXTENSION filterdecode; CREATE TABLE u (id int PRIMARY KEY)")
    if command != "copy":
        copy.once()
    copy.source(SLOW_DESCRIBE % copy.source.value(
        "SELECT pg_get_function_result('filterdecode.describe'::regproc)"))
    copy.source("SELECT pg_advisory_lock(1)")

    with Follower([command, *copy.ends, *(["--once"] if command == "copy" else [])]) as program:
        program.wait_until(lambda: copy.source("""SELECT FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'advisory'"""), "the snapshot")
        copy.source("DROP TABLE u")
        copy.source("SELECT pg_advisory_unlock(1)")
        assert program.process.wait(60) == 0

    assert "trying again" in program.output()
    copy.assert_equal()


def test_the_slot_is_dropped_while_a_repair_waits_for_its_snapshot(copy):
    copy.source(TABLE)

    with copy.follow() as follower:
        writer = copy.source.session()
        writer("BEGIN; SELECT pg_current_xact_id()")
        copy.target("DELETE FROM t")
        copy.source("UPDATE t SET n = 2")
        wait_for_exporter(copy, follower)
        follower.wait_until(lambda: len(copy.source(WALSENDERS)) == 1, "the stream's end")
        copy.source("SELECT pg_drop_replication_slot(%s)", *copy.feeds())
        writer("COMMIT")
        follower.wait_until(copy.is_equal, "the repair")

    assert "the slot is gone" in follower.output()


def test_a_pg_dump_that_always_fails_ends_even_an_endless_copy(copy, tmp_path):
    copy.source(TABLE)
    copy.bindir = tmp_path
    shutil.copy(BINDIR / "filterdecode", tmp_path)
    (tmp_path / "pg_dump").write_text(f'#!/bin/sh\nexec {BINDIR}/pg_dump "$@" --role=absent\n')
    (tmp_path / "pg_dump").chmod(0o755)

    log = copy.run("copy", status=2).stderr

    assert 'role "absent" does not exist' in log and "trying again" in log
    assert log.endswith("error: pg_dump failed\n")
