"""What ten times the tables, masks and routes cost the server's process."""

from dataclasses import dataclass
from typing import Any, Callable

from harness.database import Database, option_pairs

from bench.data import in_transactions
from bench.measure import Failure, Sample, psql_command, run_client
from bench.studies import Findings, Study
from bench.targets import Verdict

COLUMNS = range(5)
ROWS_A_TABLE = 10  # one for each tenant
ROWS_A_ROUTE = 10
ROUTES_A_TABLE = 10
MIGRATIONS = 10

# Look-ups in larger catalogs miss the processor's caches, while quadratic work would give 100.
MAX_RATIO = 15

READ = "pg_logical_slot_peek_changes('{slot}', NULL, NULL, VARIADIC {options}) WHERE data ~ 'new'"
SNAPSHOT = "unnest(ARRAY(SELECT filterdecode.snapshot(VARIADIC {options})))"
CHECK = "filterdecode.check(VARIADIC {options}) c WHERE c::text ~ 's[0-9]+.t[0-9]'"


@dataclass(frozen=True)
class Table:
    """Ten make a schema, and share their names with those of the others."""

    number: int

    def __str__(self) -> str:
        return f"s{self.number // 10}.t{self.number % 10}"

    @property
    def columns(self) -> list[str]:
        return [f"c{self.number}_{column}" for column in COLUMNS]

    @property
    def parent(self) -> str:
        """Each is one, two or three links from the root."""
        return str(Table(self.number - 1)) if self.number % 3 else "tenants"

    def subquery(self) -> str:
        inner = Table(self.number - 1).subquery() if self.number % 3 else "kept"
        return f"up IN (SELECT id FROM {self.parent} WHERE {inner})"


@dataclass(frozen=True)
class Case:
    name: str
    options: Callable[[list[Table]], dict[str, Any]]
    source: str = READ
    slot: str = "tables"
    rows_a_table: int = ROWS_A_TABLE  # that it must give


def masks(line: str) -> Callable[[list[Table]], dict[str, Any]]:
    return lambda tables: {"exclude-tables": "tenants, events", "masks": "*.id=value;" + "".join(
        line.format(table=table, column=column) for table in tables for column in table.columns)}


def rooted(**more: str) -> dict[str, Any]:
    return {"root": "tenants", "row-filter": "kept", "exclude-tables": "tenants", **more}


BY_TABLE = masks("{table}.{column}=fake_name(value);")
CASES = [
    Case("tables", lambda tables: {"tables": ",".join(map(str, tables))}),
    Case("a mask for each column", BY_TABLE),
    Case("the same, as *.column", masks("*.{column}=fake_name(value);")),
    Case("the same, by check", BY_TABLE, CHECK, rows_a_table=1),
    Case("tables under a root", lambda tables: rooted(route_by="id")),
    Case("each in via", lambda tables: rooted(via=",".join(f"{table}.up" for table in tables))),
    Case("each with subqueries", lambda tables: {"query": ";".join(
        f"SELECT id FROM {table} WHERE {table.subquery()}" for table in tables)}),
    Case("a snapshot under a root", lambda tables: rooted(), SNAPSHOT),
]
ROUTED = Case("routes, and their rows", lambda tables: {"tables": "events", "route-by": "route"},
              slot="events", rows_a_table=ROUTES_A_TABLE * ROWS_A_ROUTE)
MIGRATED = Case(f"{MIGRATIONS} migrations under a root", lambda tables: rooted(),
                slot="migrations", rows_a_table=1)


def start(db: Database, slot: str) -> None:
    db("SELECT pg_create_logical_replication_slot(%s, 'filterdecode')", f"{db.name}_{slot}")


def load(db: Database, tables: list[Table]) -> None:
    db("""CREATE EXTENSION filterdecode; CREATE UNLOGGED TABLE options (pairs text[]);
          CREATE TABLE tenants (id int PRIMARY KEY, kept bool DEFAULT true);
          CREATE TABLE events (route int); ALTER TABLE tenants REPLICA IDENTITY FULL""")
    for table in tables:
        db(f"""CREATE SCHEMA IF NOT EXISTS s{table.number // 10};
               CREATE TABLE {table} (id int PRIMARY KEY, up int NOT NULL REFERENCES {table.parent},
                                     {", ".join(f"{c} varchar(20)" for c in table.columns)});
               ALTER TABLE {table} REPLICA IDENTITY FULL""")
    db("INSERT INTO tenants SELECT generate_series(1, %s)", ROWS_A_TABLE)
    start(db, "tables")
    for table in tables:
        db(f"INSERT INTO {table} SELECT id, id, 'Ann' FROM tenants")
    db("ANALYZE pg_class, pg_attribute; CHECKPOINT")
    start(db, "events")


def measure(db: Database, case: Case, tables: list[Table], runs: int) -> Sample:
    """The least that a new connection needs, since a busy machine only adds to it."""
    db("DELETE FROM options; INSERT INTO options VALUES (%s::text[])",
       option_pairs(case.options(tables)))
    db("CHECKPOINT")  # flushes the WAL
    source = case.source.format(slot=f"{db.name}_{case.slot}", options="(TABLE options)")
    output = db.server.folder / "count"
    samples = []
    for _ in range(runs):
        output.write_text("")
        samples.append(run_client(db, psql_command(db, f"SELECT count(*) FROM {source}"), output))
        if (count := int(output.read_text())) != case.rows_a_table * len(tables):
            raise Failure(f"{case.name}: {count:,} rows for {len(tables):,} tables")
    return min(samples, key=lambda sample: sample.cpu_seconds)


def costs(db: Database, count: int, runs: int) -> list[tuple[float, float]]:
    """Each case's CPU seconds and MB, beyond those of a stream that has nothing to read."""
    tables = [Table(number) for number in range(count)]
    load(db, tables)
    idle = measure(db, Case("idle", lambda tables: {}, slot="events", rows_a_table=0), tables, runs)
    samples = [measure(db, case, tables, runs) for case in CASES]
    routes = count * ROUTES_A_TABLE
    in_transactions(db, f"INSERT INTO events SELECT generate_series(low, high) % {routes}",
                    1, routes * ROWS_A_ROUTE, 1000)
    samples.append(measure(db, ROUTED, tables, runs))
    start(db, "migrations")
    for table in tables[:MIGRATIONS]:
        db(f"ALTER TABLE {table} ADD added int")
    for table in tables:
        db(f"INSERT INTO {table} VALUES (0, 1)")
    samples.append(measure(db, MIGRATED, tables, runs))
    return [(sample.cpu_seconds - idle.cpu_seconds, sample.peak_mb - idle.peak_mb)
            for sample in samples]


def tenfold(db: Database, rows: int, runs: int) -> Findings:
    runs = min(runs, 3)
    with Database(db.server) as small:
        few = costs(small, rows // 10, runs)
    many = costs(db, rows, runs)

    # The kernel counts resident pages only roughly, so less than 1 MB is taken for that.
    ratios = [(seconds / base_seconds, megabytes / max(base_megabytes, 1))
              for (base_seconds, base_megabytes), (seconds, megabytes) in zip(few, many)]
    worst_time = max(time for time, _ in ratios)
    worst_memory = max(memory for _, memory in ratios)
    return ([["rule", "CPU s", "x a tenth", "MB", "x a tenth"],
             *([case.name, f"{seconds:.3f}", f"{time:.1f}", f"{megabytes:.1f}", f"{memory:.1f}"]
               for case, (seconds, megabytes), (time, memory)
               in zip([*CASES, ROUTED, MIGRATED], many, ratios))],
            [Verdict(f"ten times as many take at most {MAX_RATIO}x the {what}", f"{worst:.1f}x",
                     worst <= MAX_RATIO)
             for what, worst in [("CPU time", worst_time), ("memory", worst_memory)]])


SCALING = [Study("tenfold-rules", "tables, against a tenth as many: what the server's process"
                 " needs beyond an idle stream", 2_000, tenfold)]
