"""Random writers overlap random DDL, and the prefilter and read-ahead change nothing."""

import io
import random

import psycopg2
import pytest

from harness.both_ways import both_ways, stream_copy
from harness.feeds import set_feed
from harness.protocol import flush_wal
from harness.soak import amount

SCHEMA = """
CREATE SCHEMA side;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE side.whole (id int, tenant int, body text, mood mood DEFAULT 'sad');
ALTER TABLE side.whole REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
CREATE TABLE root (LIKE t INCLUDING ALL) PARTITION BY RANGE (tenant);
CREATE TABLE low PARTITION OF root FOR VALUES FROM (0) TO (5);
CREATE TABLE high (gone int, body text, tenant int, id int, PRIMARY KEY (id, tenant));
ALTER TABLE high DROP gone;
ALTER TABLE root ATTACH PARTITION high DEFAULT;
CREATE FUNCTION mine() RETURNS int IMMUTABLE RETURN 3;
CREATE VIEW v_t AS SELECT id, tenant FROM t WHERE tenant = 1;
CREATE VIEW v_more AS SELECT id, tenant FROM t WHERE tenant = mine() AND id > 0;
CREATE VIEW v_root AS SELECT id, tenant FROM root WHERE tenant IN (2, 8);
CREATE PUBLICATION p FOR TABLE t WHERE (tenant < 2), root WHERE (tenant = 6)
    WITH (publish_via_partition_root);
"""
TABLES = ["t", "t", "side.whole", "root"]
RULES = [
    {"views": "v_t, v_more, v_root", "include_schema": "on"},
    {"publications": "p", "include_position": "on"},
    {"query": "SELECT id, tenant FROM t WHERE tenant = public.mine();"
              "SELECT * FROM side.whole WHERE tenant > 7 AND mood = 'sad'"},
    {"tables": "root, side.*", "exclude_tables": "high", "row_filter": "tenant IN (0, 9)"},
    {"feed": "f", "include_schema": "on", "messages": "on"},
    {"views": "v_t, v_root", "proto_version": 1},
    {"row_filter": "tenant = 4", "actions": "insert, delete", "format-version": 2},
]

# A statement that fails, or would wait for a lock, only rolls its transaction back.
DDL = [
    "CREATE OR REPLACE VIEW v_t AS SELECT id, tenant FROM t WHERE tenant = {n}",
    "CREATE OR REPLACE VIEW v_root AS SELECT id, tenant FROM root WHERE tenant > {n}",
    "CREATE OR REPLACE FUNCTION mine() RETURNS int IMMUTABLE RETURN {n}",
    "ALTER PUBLICATION p SET TABLE t WHERE (tenant = {n}), root WHERE (tenant < {n})",
    "ALTER PUBLICATION p ADD TABLE side.whole WHERE (tenant = {n})",
    "ALTER PUBLICATION p SET (publish_via_partition_root = {flag})",
    "SELECT filterdecode.set_feed('f', 'row-filter', 'tenant = {n}', 'exclude-tables', 'low')",
    "SELECT filterdecode.set_feed('f', 'tables', 't', 'masks', 't.* = value; t.body = NULL')",
    "ALTER TABLE root DETACH PARTITION high",
    "ALTER TABLE root ATTACH PARTITION high DEFAULT",
    "ALTER TABLE {table} ADD c{serial} int DEFAULT {n}",
    "ALTER TABLE {table} ADD c{serial} float8 DEFAULT random()",
    "ALTER TABLE t REPLICA IDENTITY FULL",
    "ALTER TABLE t REPLICA IDENTITY DEFAULT",
    "ALTER TYPE mood ADD VALUE 'm{serial}'",
    "TRUNCATE {table}",
    "ANALYZE {table}",
    "CREATE TEMP TABLE scratch{serial} () ON COMMIT DROP",
]
RENAMES = [("SCHEMA side", "SCHEMA aside"), ("TABLE root", "TABLE stem"), ("TABLE t", "TABLE u")]


class Workload:
    def __init__(self, db, rng):
        self.db, self.rng, self.serial = db, rng, 0
        self.sessions = [db.session(options="-c lock_timeout=1ms") for _ in range(3)]
        self.renamed = {}

    def run(self, steps):
        weights = {self.insert: 8, self.copy: 2, self.upsert: 1, self.update: 4, self.delete: 2,
                   self.singles: 2, self.savepoint: 2, self.end: 5, self.ddl: 2, self.rename: 0.7}
        for step in self.rng.choices(list(weights), list(weights.values()), k=steps):
            self.attempt(step, self.rng.choice(self.sessions))
        for session in self.sessions:
            session("COMMIT")
        for old, new in self.renamed.items():
            self.db(f"ALTER {new} RENAME TO {old.split()[1]}")

    def attempt(self, step, session):
        self.serial += 1000
        try:
            if session.connection.get_transaction_status() == 0:
                session("BEGIN")
            step(session)
        except psycopg2.Error as error:
            assert error.pgcode and error.pgcode[:2] != "XX", error
            session("ROLLBACK")

    def table(self):
        table = self.rng.choice(TABLES)
        for old, new in self.renamed.items():
            if table.split(".")[0] == old.split()[1]:
                return table.replace(old.split()[1], new.split()[1], 1)
        return table

    def body(self):
        return "x" * self.rng.choices([0, 200, 2500], [6, 3, 1])[0]

    def insert(self, session, count=None, ending=""):
        session(f"INSERT INTO {self.table()} (id, tenant, body) SELECT {self.serial} + g,"
                f" mod(g + {self.rng.randrange(10)}, 10), '{self.body()}'"
                f" FROM generate_series(1, {count or self.rng.randint(1, 60)}) g {ending}")

    def upsert(self, session):
        self.insert(session, ending="ON CONFLICT DO NOTHING")

    def copy(self, session):
        tenant = self.rng.randrange(10)
        rows = "".join(f"{self.serial + n}\t{tenant}\t{self.body()}\n" for n in range(80))
        session.connection.cursor().copy_expert(
            f"COPY {self.table()} (id, tenant, body) FROM STDIN", io.StringIO(rows))

    def singles(self, session):
        for _ in range(12):
            self.serial += 1
            self.insert(session, 1)
            session("COMMIT")

    def some_rows(self, table):
        return (f"(id, tenant) IN (SELECT id, tenant FROM {table} WHERE mod(id, 3) ="
                f" {self.rng.randrange(3)} ORDER BY id DESC LIMIT 40 FOR UPDATE SKIP LOCKED)")

    def update(self, session):
        table = self.table()
        change = self.rng.choice(["tenant = mod(tenant + 1, 10)", f"body = '{self.body()}'",
                                  "id = id"])
        session(f"UPDATE {table} SET {change} WHERE {self.some_rows(table)}")

    def delete(self, session):
        table = self.table()
        session(f"DELETE FROM {table} WHERE {self.some_rows(table)}")

    def savepoint(self, session):
        session("SAVEPOINT s")
        self.rng.choice([self.insert, self.insert, self.update, self.ddl])(session)
        if session.connection.get_transaction_status() != 0:
            session(self.rng.choice(["RELEASE s", "ROLLBACK TO s", "SELECT"]))

    def end(self, session):
        session(self.rng.choices(["COMMIT", "ROLLBACK"], [5, 1])[0])

    def ddl(self, session):
        session(self.rng.choice(DDL).format(n=self.rng.randrange(10), table=self.table(),
                                            flag=self.rng.random() < 0.5, serial=self.serial))
        if self.rng.random() < 0.7:
            session("COMMIT")

    def rename(self, session):
        old, new = self.rng.choice(RENAMES)
        source, target = (new, old) if old in self.renamed else (old, new)
        session(f"ALTER {source} RENAME TO {target.split()[1]}; COMMIT")
        if self.renamed.pop(old, None) is None:
            self.renamed[old] = new


@pytest.mark.parametrize("seed", range(amount(4, 100)))
def test_the_output_the_warnings_and_the_statistics_are_the_same(db, seed):
    db(SCHEMA)
    set_feed(db, "f", row_filter="tenant = 5")
    slot = db.slot()
    Workload(db, random.Random(seed)).run(200)

    rules = [{"on_error": "skip", "missing_ok": "on", **options} for options in RULES]
    readings = [both_ways(slot, **options) for options in rules]
    assert [on.error for _, on in readings] == [None] * len(rules)
    assert (sum(on.replayed_bytes for _, on in readings)
            < 0.95 * sum(off.replayed_bytes for off, _ in readings))

    options, end = rules[seed % 5], flush_wal(db)
    assert (stream_copy(slot, end, prefilter="on", read_ahead="on", **options)
            == stream_copy(slot, end, prefilter="off", read_ahead="off", **options))
