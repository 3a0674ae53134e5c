"""What it costs to follow foreign keys."""

from harness.database import Database

from bench import data
from bench.contenders import ours
from bench.measure import psql_command, run_client
from bench.race import Race
from bench.studies import Findings, Study
from bench.targets import Verdict, Within
from bench.workloads import Workload

# Each table also has its tenant, for the stream that needs no path.
PARENTS = """
CREATE TABLE tenants (tenant int PRIMARY KEY);
CREATE TABLE regions (id int PRIMARY KEY, tenant int NOT NULL REFERENCES tenants);
CREATE TABLE accounts (id bigint PRIMARY KEY, region int NOT NULL REFERENCES regions);
ALTER TABLE regions REPLICA IDENTITY FULL; ALTER TABLE accounts REPLICA IDENTITY FULL;
INSERT INTO tenants SELECT generate_series(0, 99);
INSERT INTO regions SELECT g, g % 100 FROM generate_series(0, 999) g;
INSERT INTO accounts SELECT g, g % 1000 FROM generate_series(0, {accounts} - 1) g;
ALTER TABLE orders ADD FOREIGN KEY (account) REFERENCES accounts; ANALYZE;
"""
OPTIONS = {"tables": "orders", "route_by": "tenant", "actions": "insert"}
BY_COLUMN = ours("tenant-column", **OPTIONS)
BY_PATH = ours("three-hops", **OPTIONS, root="tenants")


def orders(accounts: int) -> data.Orders:
    return data.Orders({"tenant": f"i * 7 % {accounts} % 100", "account": f"i * 7 % {accounts}"},
                       setup=PARENTS.format(accounts=accounts))


def shared_mb(db: Database) -> float:
    """The shared buffers that a scan of the parents touches, which a process's peak includes."""
    def peak_mb(table: str) -> float:
        sql = f"SET max_parallel_workers_per_gather = 0; SELECT count(t) FROM {table} t"
        return run_client(db, psql_command(db, sql), db.server.folder / "count").peak_mb

    return peak_mb("accounts") - peak_mb("tenants")


def start(db: Database, rows: int, runs: int) -> Findings:
    orders(rows)(db, 1)
    db("VACUUM accounts")
    timings = Race(db).run([BY_COLUMN, BY_PATH], runs)
    plain, linked = timings[BY_COLUMN.name], timings[BY_PATH.name]
    millions = rows / 1_000_000
    seconds = (linked.seconds - plain.seconds) / millions
    megabytes = (linked.peak_mb - plain.peak_mb - shared_mb(db)) / millions
    return ([["for a million parent rows", "added"], ["time, s", f"{seconds:.2f}"],
             ["peak memory beyond a plain scan, MB", f"{megabytes:.1f}"]],
            [Verdict("a start takes under 0.5 s a million", f"{seconds:.2f} s", seconds < 0.5),
             Verdict("and under 32 MB", f"{megabytes:.1f} MB", megabytes < 32)])


RELATED: list[Workload | Study] = [
    Workload("related", "inserts, routed by a column or through three foreign keys", 300_000,
             orders(100_000), [BY_COLUMN, BY_PATH],
             [Within(BY_COLUMN.name, 1.3, who=BY_PATH.name)]),
    Study("related-start", "parent rows, read when the first linked row comes", 2_000_000, start),
]
