"""Measurements that are not races."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median
from typing import Callable

from harness.database import Database, Session, Slot
from harness.writers import OrderedWriters

from bench import data
from bench.measure import MB, Failure, delivered_ids, psql_command, run_client
from bench.targets import Verdict

Table = list[list[str]]  # its first row is the heading
Findings = tuple[Table, list[Verdict]]


@dataclass(frozen=True)
class Study:
    name: str
    description: str
    rows: int
    run: Callable[[Database, int, int], Findings]  # given the numbers of rows and of runs


def wal_written(db: Database, sql: str) -> int:
    before = db.value("SELECT pg_current_wal_insert_lsn()")
    db(sql)
    return int(db.value("SELECT pg_current_wal_insert_lsn() - %s", before))


def snapshot_memory(db: Database, rows: int, runs: int) -> Findings:
    def peak_mb(query: str) -> float:
        output = db.server.folder / "count"
        output.write_text("")
        sample = run_client(db, psql_command(db, f"SELECT count(*) FROM ({query}) rows"), output)
        if int(output.read_text()) != rows:
            raise Failure(f"{query} gave {output.read_text().strip()} rows, not {rows}")
        return sample.peak_mb

    db("CREATE EXTENSION filterdecode")

    # The cheapest way to many rows: the added column takes no space.
    db(f"CREATE TABLE orders (id bigint); COPY orders FROM PROGRAM 'seq {rows}';"
       f"ALTER TABLE orders ADD note text DEFAULT {data.ORDERS['note'][1]}")
    baseline = peak_mb("TABLE orders")
    peak = peak_mb("SELECT filterdecode.snapshot('tables', 'orders')")
    return ([["query", "peak MB"], ["a plain scan", f"{baseline:.1f}"],
             ["snapshot()", f"{peak:.1f}"]],
            [Verdict("snapshot() peaks less than 64 MB above a plain scan",
                     f"{peak - baseline:+.1f} MB", peak - baseline < 64)])


def longest_wait(writer: Session, rows: int, finished: Callable[[], bool]) -> float:
    """Updates a row every 5 ms, and returns the seconds that the slowest took."""
    chooser = random.Random(0)
    longest = 0.0
    while True:
        started = time.perf_counter()
        writer("UPDATE orders SET amount = amount + 1 WHERE id = %s", chooser.randint(1, rows))
        longest = max(longest, time.perf_counter() - started)
        if finished():
            return longest
        time.sleep(0.005)


def check_resync(slot: Slot, rows: int) -> None:
    """The writer's own changes would hide a missing row, so there is none here."""
    db = slot.db
    db("SELECT filterdecode.resync(%s, 'orders')", slot.name)
    db("CHECKPOINT")
    end = db.value("SELECT pg_current_wal_flush_lsn()")
    output = db.server.folder / "resynced"
    try:
        run_client(db, [*slot.recvlogical_command({}), "--fsync-interval=0", "--endpos", end],
                   output)
        if sorted(delivered_ids(output)) != list(range(1, rows + 1)):
            raise Failure("resync() did not deliver each row once")
    finally:
        output.unlink(missing_ok=True)


def rate_kept(slot: Slot, runs: int) -> tuple[list[float], list[float]]:
    """Resyncs two tables whose writers never pause, and lock them in the other order.

    Gives each run's seconds, and the writers' rate as a share of their rate just before. The
    rate is taken over a second at least, since a writer that was held up commits late.
    """
    def rate(work: Callable[[], object]) -> tuple[float, float]:
        commits, started = writers.commits, time.perf_counter()
        work()
        taken = time.perf_counter() - started
        time.sleep(max(0.1, 1 - taken))
        return (writers.commits - commits) / (time.perf_counter() - started), taken

    db = slot.db
    db("CREATE TABLE a (n int); CREATE TABLE b (n int)")
    seconds, shares = [], []
    with OrderedWriters(db, "ba") as writers:
        writers.wait_for_commits(50)
        for _ in range(runs):
            undisturbed, _ = rate(lambda: None)
            disturbed, taken = rate(
                lambda: db("SELECT filterdecode.resync(%s, 'a', 'b')", slot.name))
            seconds.append(taken)
            shares.append(disturbed / undisturbed)
    return seconds, shares


def resync(db: Database, rows: int, runs: int) -> Findings:
    data.vacuumed(db, rows)
    slot, writer = db.slot(), db.session()
    check_resync(slot, rows)

    seconds, waits_ms, wal_mb = [], [], []
    with ThreadPoolExecutor() as threads:
        for _ in range(min(runs, 3)):
            db("VACUUM orders")
            started = time.perf_counter()
            call = threads.submit(wal_written, db,
                                  f"SELECT filterdecode.resync('{slot.name}', 'orders')")
            waits_ms.append(longest_wait(writer, rows, call.done) * 1000)
            seconds.append(time.perf_counter() - started)
            wal_mb.append(call.result() / MB)

    table_mb = db.value("SELECT pg_table_size('orders')") / MB
    busy_seconds, shares = rate_kept(slot, min(runs, 3))
    return ([["measure", "median", "largest"],
             *([name, f"{median(values):.1f}", f"{max(values):.1f}"] for name, values in [
                 ("time, s", seconds), ("the writer's longest wait, ms", waits_ms),
                 (f"WAL for a table of {table_mb:.0f} MB, MB", wal_mb),
                 ("two busy tables: time, s", busy_seconds),
                 ("two busy tables: the writers' rate lost, %",
                  [100 * (1 - share) for share in shares])])],
            [Verdict("no write waits 100 ms", f"{max(waits_ms):.1f} ms", max(waits_ms) < 100),
             Verdict("the writers of two busy tables keep 0.8 of their rate",
                     f"{median(shares):.2f}", median(shares) >= 0.8)])


IDENTITIES = {
    "the primary key": "",
    "an index on (id, tenant)": "CREATE UNIQUE INDEX wider ON orders (id, tenant);"
                                "ALTER TABLE orders REPLICA IDENTITY USING INDEX wider",
    "FULL": "ALTER TABLE orders REPLICA IDENTITY FULL",
}


def identity_cost(db: Database, rows: int, runs: int) -> Findings:
    def bytes_a_row(values: dict[str, str], identity: str) -> list[str]:
        # Room on each page makes the updates HOT, as most are in a table in use.
        setup = f"ALTER TABLE orders SET (fillfactor = 45); {identity}"
        data.Orders(values, setup=setup).fill(db, rows)
        updates = wal_written(db, "UPDATE orders SET amount = amount + 1")
        db("VACUUM orders")  # or the DELETE would pay for pruning
        deletes = wal_written(db, "DELETE FROM orders")
        db("DROP TABLE orders")
        return [f"{updates / rows:,.0f}", f"{deletes / rows:,.0f}"]

    return ([["replica identity", "UPDATE", "DELETE", "UPDATE, 1.4 kB note", "DELETE, 1.4 kB note"],
             *([name, *bytes_a_row({}, identity), *bytes_a_row(data.LONG_NOTE, identity)]
               for name, identity in IDENTITIES.items())], [])


def masks_start(db: Database, rows: int, runs: int) -> Findings:
    columns = [f"c{number}" for number in range(25)]
    tables = [f"t{number}" for number in range(rows // len(columns))]
    db("CREATE EXTENSION filterdecode")
    for table in tables:
        db(f"CREATE TABLE {table} ({' varchar(80), '.join(columns)} text, PRIMARY KEY (c0))")
    masks = "".join(f"{table}.{column} = fake_email(value);\n"
                    for table in tables for column in columns)
    slot = db.slot()

    def start() -> float:
        reader = slot.through(db.session())
        started = time.monotonic()
        reader.peek(masks=masks)
        return time.monotonic() - started

    seconds = [start() for _ in range(runs)]
    return ([["tables", "median s", "slowest s"],
             [f"{len(tables):,}", f"{median(seconds):.3f}", f"{max(seconds):.3f}"]],
            [Verdict("a stream starts in under a second", f"{median(seconds):.2f} s",
                     median(seconds) < 1)])


STUDIES = [
    Study("masks-start", "lines of keyed masks, read by a new connection", 5_000, masks_start),
    Study("snapshot-memory", "rows of two columns, counted in the server", 10_000_000,
          snapshot_memory),
    Study("resync", "rows in a vacuumed table, resynced up to three times while one is updated"
          " every 5 ms; then two small tables, which 8 writers that never pause fill in the other"
          " order", 1_000_000, resync),
    Study("identity", "rows updated, then deleted: bytes of WAL a row, without full-page images",
          10_000, identity_cost),
]
