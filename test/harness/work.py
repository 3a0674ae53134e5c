"""Measures the work of a call by the catalog rows that it reads, which no load disturbs."""

from typing import Callable

from harness.database import Session

READ = """SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_numscans(oid))
          FROM unnest(%s::oid[]) oid"""


def catalog_reads(session: Session, call: Callable[[], object]) -> int:
    """The call must use this session."""
    catalogs = session.column("SELECT oid FROM pg_class WHERE oid < 16384")
    session("BEGIN")
    before = session.value(READ, catalogs)
    call()
    after = session.value(READ, catalogs)
    session("COMMIT")
    return int(after - before)
