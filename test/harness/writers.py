"""Sessions that write to a table in the background, for as long as a test needs them."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg2.errors

from harness.database import Database, Session
from harness.server import wait_until

STATEMENTS = [
    "INSERT INTO t VALUES ({id}, {tenant}, 'new') ON CONFLICT DO NOTHING",
    "INSERT INTO t VALUES ({id}, {tenant}, repeat(md5('{other}'), 300)) ON CONFLICT DO NOTHING",
    "DELETE FROM t WHERE id = {id}",
    "UPDATE t SET id = {other} WHERE id = {id}",
    "UPDATE t SET tenant = {tenant} WHERE id = {id}",
    "UPDATE t SET note = 'note {other}' WHERE id = {id}",
]


class Writers:
    """Use as a context manager. They write to t(id, tenant, note), with tenants 0 to 2."""

    def __init__(self, db: Database, ids: int, count: int = 2) -> None:
        self._ids = ids
        self._commits = 0
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(count)
        self._sessions = [db.session() for _ in range(count)]
        self._runs = [self._pool.submit(self._write, session, random.Random(seed))
                      for seed, session in enumerate(self._sessions)]

    def __enter__(self) -> "Writers":
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for session in self._sessions:
            session.connection.close()
        for run in self._runs:
            run.result()

    def wait_for_commits(self, count: int) -> None:
        target = self._commits + count
        wait_until(lambda: self._commits >= target, "the writers")

    def _write(self, session: Session, rng: random.Random) -> None:
        session("SET deadlock_timeout = '200ms'")
        while not self._stop.wait(0.002):
            try:
                session("BEGIN")
                for statement in rng.choices(STATEMENTS, k=rng.randint(1, 3)):
                    session(statement.format(id=rng.randrange(self._ids), tenant=rng.randrange(3),
                                             other=rng.randrange(self._ids)))
                session("COMMIT" if rng.random() < 0.9 else "ROLLBACK")
                self._commits += 1
            except (psycopg2.errors.UniqueViolation, psycopg2.errors.DeadlockDetected,
                    psycopg2.errors.SerializationFailure):
                session("ROLLBACK")
