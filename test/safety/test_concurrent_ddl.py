"""DDL that commits in the middle of the unlocked reads at a start does no harm."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.brief import refused
from harness.server import wait_until

CALLS = {"check": "SELECT * FROM filterdecode.check('views', 'v')",
         "snapshot": "SELECT filterdecode.snapshot('views', 'v')",
         "start": "SELECT pg_logical_slot_peek_changes('{}', NULL, NULL, 'views', 'v')"}


def interrupt(db, call, ddl):
    """The DDL commits once the call has read the view's columns, but not yet its rule."""
    db("""CREATE EXTENSION filterdecode; CREATE TABLE t (id int PRIMARY KEY);
          CREATE VIEW v AS SELECT id FROM t""")
    sql = CALLS[call].format(db.slot().name)
    reader, migration = db.session(), db.session()
    waits = "SELECT cardinality(pg_blocking_pids(%s)) > 0"
    db(waits, 0)
    migration(f"BEGIN; {ddl}; LOCK pg_rewrite")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(reader, sql)
        wait_until(lambda: db.value(waits, reader.connection.get_backend_pid()), "the reader")
        migration("COMMIT")
        return result.result()


@pytest.mark.parametrize("call", CALLS)
def test_a_view_that_is_dropped_meanwhile_is_an_error(db, call):
    with refused("40001" if call == "snapshot" else "42P01"):
        interrupt(db, call, "DROP VIEW v")


def test_a_view_that_is_widened_meanwhile_is_read_as_it_was(db):
    [(_, _, columns, *_)] = interrupt(
        db, "check", "ALTER TABLE t ADD a int; CREATE OR REPLACE VIEW v AS SELECT id, a FROM t")
    assert columns == ["id"]
