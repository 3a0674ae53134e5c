"""Calls filterdecode.resync(), at once or held up before its last step."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Iterator, Optional

from harness.database import Database, Session, Slot
from harness.server import wait_until


def resync(slot: Slot, *tables: str, session: Optional[Session] = None) -> int:
    return int((session or slot.session).value(
        "SELECT filterdecode.resync(%s, VARIADIC %s::text[]::regclass[])", slot.name, list(tables)))


def wait_until_waiting(db: Database, session: Session) -> None:
    """Until the session's resync waits outside the lock queues."""
    wait_until(lambda: db("SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event = "
                          "'Extension'", session.connection.get_backend_pid()), "the resync")


@contextmanager
def held_resync(slot: Slot, *tables: str, sql: Optional[str] = None) -> Iterator[Session]:
    """The block runs after the copy. It gets the open writer that holds the resync up.

    With "sql", that is the call, and the first table is one that it resyncs.
    """
    writer, caller = slot.db.session(), slot.db.session()
    writer(f"BEGIN; LOCK {tables[0]} IN ROW EXCLUSIVE MODE")
    with ThreadPoolExecutor(1) as pool:
        call = (pool.submit(caller, sql, slot.name) if sql
                else pool.submit(resync, slot, *tables, session=caller))
        try:
            wait_until_waiting(slot.db, caller)
            yield writer
        finally:
            writer("COMMIT")
        call.result()
    writer.connection.close()
    caller.connection.close()
