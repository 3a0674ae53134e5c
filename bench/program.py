"""The filterdecode program against a subscription and pg_dump, into a second server."""

import bisect
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles
from typing import Callable, Iterator

from harness.database import Database
from harness.program import ENVIRONMENT, TABLES, Copy, Follower
from harness.server import BINDIR, Server, wait_until

from bench import data
from bench.measure import Failure
from bench.studies import Findings, Study
from bench.targets import Verdict

# The launcher would otherwise pause before it starts the next subscription's worker.
TARGET_SETTINGS = {"max_wal_size": "16GB", "checkpoint_timeout": "1h", "wal_init_zero": "off",
                   "wal_retrieve_retry_interval": "1ms"}

# A row in this table ends the WAL, so whoever shows it has all that came before.
DONE = "CREATE TABLE done (id int PRIMARY KEY)"

RATE = 1000  # transactions a second, for the latency

Contestant = Callable[[], float]  # does the work once, and returns its seconds


@contextmanager
def targets() -> Iterator[Callable[[], Database]]:
    """Gives a function that creates a database on a second server."""
    with Server(None, BINDIR, **TARGET_SETTINGS) as server:
        yield lambda: Database(server)


@contextmanager
def following(copy: Copy) -> Iterator[Follower]:
    """A repair would measure something else."""
    with redirect_stdout(None), copy.start() as follower:
        yield follower
    if "repair" in follower.output():
        raise Failure(follower.output())


def digests(db: Database) -> dict[str, object]:
    return {table: db(f"SELECT count(*), sum(hashtext(t::text)) FROM {table} t")[0]
            for table in db.column(TABLES)}


def require_equal(source: Database, target: Database, who: str) -> None:
    if digests(source) != digests(target):
        raise Failure(f"the target of {who} differs from the source")


def await_done(target: Database) -> None:
    wait_until(lambda: target("TABLE done"), "the last transaction", timeout=600)


def dump_into(source: Database, target: Database) -> None:
    with subprocess.Popen([BINDIR / "pg_dump", "-d", source.dsn(), "--no-publications",
                           "--extension=plpgsql", "--exclude-schema=filterdecode"],
                          stdout=subprocess.PIPE, env=ENVIRONMENT) as dump:
        subprocess.run([BINDIR / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", target.dsn()],
                       stdin=dump.stdout, stdout=subprocess.DEVNULL, env=ENVIRONMENT, check=True)


def race(contestants: dict[str, list[Contestant]]) -> dict[str, list[float]]:
    """Runs each one's next in turn, and nobody always after the same neighbour."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for run, heat in enumerate(zip(*contestants.values())):
        for name, contestant in list(zip(contestants, heat))[::-1 if run % 2 else 1]:
            seconds[name].append(contestant())
    return seconds


def race_table(seconds: dict[str, list[float]]) -> list[list[str]]:
    return [["contender", "median s", "spread s"],
            *([name, f"{median(each):.2f}", f"{min(each):.2f} to {max(each):.2f}"]
              for name, each in seconds.items())]


def stopped_copy(source: Database, target: Database) -> Contestant:
    """Loads the target. What it returns catches up from there, its start included."""
    def catch_up() -> float:
        started = time.perf_counter()
        with following(copy):
            await_done(target)
            seconds = time.perf_counter() - started
        require_equal(source, target, "the program")
        return seconds

    copy = Copy(source, target)
    copy.once()
    return catch_up


def stopped_subscription(source: Database, target: Database) -> Contestant:
    """Likewise, with pgoutput and a subscription's default settings."""
    def catch_up() -> float:
        started = time.perf_counter()
        target("ALTER SUBSCRIPTION s ENABLE")
        await_done(target)
        seconds = time.perf_counter() - started
        target("DROP SUBSCRIPTION s")
        require_equal(source, target, "the subscription")
        return seconds

    dump_into(source, target)
    target("CREATE SUBSCRIPTION s CONNECTION %s PUBLICATION everything WITH (enabled = false,"
           " copy_data = false, create_slot = false, slot_name = %s)",
           source.dsn(), source.slot("pgoutput").name)
    return catch_up


@dataclass(frozen=True)
class CatchUp:
    """Every run has its own slot and target, and all of them wait for the same WAL."""

    prepare: Callable[[Database, int], None]
    write: Callable[[Database, int], None]
    times: float

    def __call__(self, db: Database, rows: int, runs: int) -> Findings:
        self.prepare(db, rows)
        db(DONE)
        with targets() as new_target:
            contestants = {
                "filterdecode copy": [stopped_copy(db, new_target()) for _ in range(runs)],
                "subscription": [stopped_subscription(db, new_target()) for _ in range(runs)]}
            self.write(db, rows)
            db("INSERT INTO done VALUES (1)")
            db("CHECKPOINT")
            seconds = race(contestants)
        ratio = median(seconds["subscription"]) / median(seconds["filterdecode copy"])
        return race_table(seconds), [
            Verdict(f"the program at least {self.times:g}x as fast as a subscription",
                    f"{ratio:.2f}x", ratio >= self.times)]


def prepare_shop(db: Database, transactions: int) -> None:
    data.Orders().fill(db, transactions)
    db(f"""CREATE TABLE accounts (id int PRIMARY KEY, balance numeric, name text);
           INSERT INTO accounts SELECT i, 0, md5(i::text) FROM generate_series(1, {transactions}) i;
           CREATE TABLE payments (id int PRIMARY KEY, account int, at timestamptz)""")


def write_shop(db: Database, transactions: int) -> None:
    """No row changes twice, so the program has nothing to merge."""
    scattered = f"low::bigint * 1000003 % {transactions} + 1"
    data.in_transactions(
        db, f"""UPDATE accounts SET balance = balance + 1 WHERE id = {scattered};
                INSERT INTO payments VALUES (low, {scattered}, now());
                IF low % 4 = 0 THEN DELETE FROM orders WHERE id = {scattered};
                ELSE UPDATE orders SET paid = true WHERE id = {scattered}; END IF""",
        1, transactions, 1)


def first_load(db: Database, rows: int, runs: int) -> Findings:
    """One table, so that neither side has anything to do in parallel."""
    def timed(name: str, load: Callable[[Database], object]) -> list[Contestant]:
        def contestant() -> float:
            with new_target() as target:
                started = time.perf_counter()
                load(target)
                seconds = time.perf_counter() - started
                require_equal(db, target, name)
            return seconds
        return [contestant] * runs

    data.vacuumed(db, rows)
    db("CREATE INDEX ON orders (account)")
    with targets() as new_target:
        seconds = race({name: timed(name, load) for name, load in [
            ("filterdecode copy", lambda target: Copy(db, target).once()),
            ("pg_dump into psql", lambda target: dump_into(db, target))]})
    ratio = median(seconds["filterdecode copy"]) / median(seconds["pg_dump into psql"])
    return race_table(seconds), [
        Verdict("the program takes at most 1.3x the time of pg_dump into psql", f"{ratio:.2f}x",
                ratio <= 1.3)]


def watch_ticks(db: Database, target: Database, count: int) -> list[tuple[int, float]]:
    """Has pgbench write that many, and notes each millisecond the last that the target shows."""
    script = db.server.folder / "tick.sql"
    script.write_text("INSERT INTO ticks DEFAULT VALUES")
    sightings = [(0, 0.0)]
    deadline = time.monotonic() + count / RATE + 60

    # The stream has only WAL that is flushed.
    with subprocess.Popen([BINDIR / "pgbench", "-n", "-f", script, f"--rate={RATE}", f"-t{count}",
                           f"{db.dsn()} options='-c synchronous_commit=on'"],
                          env=ENVIRONMENT, stdout=subprocess.DEVNULL):
        while sightings[-1][0] < count:
            if time.monotonic() > deadline:
                raise Failure("the target did not get every transaction")
            sightings.append((target.value("SELECT coalesce(max(id), 0) FROM ticks"), time.time()))
            time.sleep(0.001)
    return sightings


def latency(db: Database, rows: int, runs: int) -> Findings:
    db("""CREATE TABLE ticks (id serial PRIMARY KEY,
                              at float8 DEFAULT extract(epoch FROM clock_timestamp()))""")
    with targets() as new_target, following(copy := Copy(db, new_target())) as follower:
        follower.wait_for_output("following the source")
        sightings = watch_ticks(db, copy.target, rows)
    ticks = db("SELECT id, at FROM ticks ORDER BY id")
    delays = [(sightings[bisect.bisect(sightings, (number, 0.0))][1] - at) * 1000
              for number, at in ticks]
    percentiles = quantiles(delays, n=100)
    return ([["transactions a second", "median ms", "99% ms", "longest ms"],
             [f"{rows / (ticks[-1][1] - ticks[0][1]):,.0f}", f"{percentiles[49]:.1f}",
              f"{percentiles[98]:.1f}", f"{max(delays):.1f}"]],
            [Verdict("99% are visible on the target within 50 ms", f"{percentiles[98]:.1f} ms",
                     percentiles[98] <= 50)])


def memory(db: Database, rows: int, runs: int) -> Findings:
    orders = data.Orders(data.LONG_NOTE, per_transaction=rows, setup=DONE)
    orders.create(db)
    with ExitStack() as stack:
        copy = Copy(db, stack.enter_context(targets())())
        follower = stack.enter_context(following(copy))
        follower.wait_for_output("following the source")
        orders.insert(db, 1, rows)
        db("INSERT INTO done VALUES (1)")
        await_done(copy.target)
        status = Path(f"/proc/{follower.process.pid}/status").read_text()
        require_equal(db, copy.target, "the program")
    peak_mb = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
    size = db.value("SELECT sum(pg_column_size(orders)) / 1024 / 1024 FROM orders")
    return ([["the rows' MB", "the program's peak MB"], [f"{size:,}", f"{peak_mb:.1f}"]],
            [Verdict("the program peaks under 100 MB", f"{peak_mb:.1f} MB", peak_mb < 100)])


PROGRAM_STUDIES = [
    Study("copy-bulk", "inserts, 1,000 a transaction, applied to a second server", 300_000,
          CatchUp(lambda db, rows: data.Orders().create(db),
                  lambda db, rows: data.Orders().insert(db, 1, rows), 1.5)),
    Study("copy-mixed", "transactions of an update, an insert, and an update or a delete, applied"
          " to a second server", 50_000, CatchUp(prepare_shop, write_shop, 1)),
    Study("copy-load", "rows of one table with two indexes, loaded into a second server", 500_000,
          first_load),
    Study("copy-latency", "transactions of one insert, from the statement until a reader of the"
          " target sees the row", 10_000, latency),
    Study("copy-memory", "inserts with a 1.4 kB note, in one transaction", 700_000, memory),
]
