"""Sessions that write in the background, for as long as a test needs them."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Sequence, TypeVar

import psycopg2.errors

from harness.database import Database, Session
from harness.server import wait_until

Subclass = TypeVar("Subclass", bound="BackgroundSessions")

STATEMENTS = [
    "INSERT INTO t VALUES ({id}, {tenant}, 'new') ON CONFLICT DO NOTHING",
    "INSERT INTO t VALUES ({id}, {tenant}, repeat(md5('{other}'), 300)) ON CONFLICT DO NOTHING",
    "DELETE FROM t WHERE id = {id}",
    "UPDATE t SET id = {other} WHERE id = {id}",
    "UPDATE t SET tenant = {tenant} WHERE id = {id}",
    "UPDATE t SET note = 'note {other}' WHERE id = {id}",
]


class BackgroundSessions:
    """Use as a context manager. Each session runs transaction() again and again."""

    def __init__(self, db: Database, count: int) -> None:
        self.commits = 0
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(count)
        self._sessions = [db.session() for _ in range(count)]
        self._runs = [self._pool.submit(self._run, number) for number in range(count)]

    def __enter__(self: Subclass) -> Subclass:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for session in self._sessions:
            session.connection.close()
        for run in self._runs:
            run.result()

    def wait_for_commits(self, count: int) -> None:
        target = self.commits + count
        wait_until(lambda: self.commits >= target or any(run.done() for run in self._runs),
                   "the writers")

    def transaction(self, session: Session, number: int, rng: random.Random) -> None:
        raise NotImplementedError

    def _run(self, number: int) -> None:
        rng = random.Random(number)
        while not self._stop.is_set():
            self.transaction(self._sessions[number], number, rng)
            self.commits += 1


class Writers(BackgroundSessions):
    """They write to t(id, tenant, note), with tenants 0 to 2, and put up with conflicts."""

    def __init__(self, db: Database, ids: int, count: int = 2) -> None:
        self._ids = ids
        super().__init__(db, count)

    def transaction(self, session: Session, number: int, rng: random.Random) -> None:
        self._stop.wait(0.002)
        try:
            session("BEGIN; SET LOCAL deadlock_timeout = '200ms'")
            for statement in rng.choices(STATEMENTS, k=rng.randint(1, 3)):
                session(statement.format(id=rng.randrange(self._ids), tenant=rng.randrange(3),
                                         other=rng.randrange(self._ids)))
            session("COMMIT" if rng.random() < 0.9 else "ROLLBACK")
        except (psycopg2.errors.UniqueViolation, psycopg2.errors.DeadlockDetected,
                psycopg2.errors.SerializationFailure):
            session("ROLLBACK")


class OrderedWriters(BackgroundSessions):
    """They never pause, and any error fails the test.

    Each takes one of the orders, and inserts a random number into its tables in turn, waiting
    after each. A transaction takes about 40 ms.
    """

    def __init__(self, db: Database, *orders: Sequence[str], count: int = 8) -> None:
        self._orders = orders
        super().__init__(db, count)

    def transaction(self, session: Session, number: int, rng: random.Random) -> None:
        tables = self._orders[number % len(self._orders)]
        session("BEGIN;" + "".join(
            f"INSERT INTO {table} VALUES ({rng.randrange(1000)});"
            f"SELECT pg_sleep({rng.uniform(0.03, 0.05) / len(tables)});"
            for table in tables) + "COMMIT")
