"""A seeded workload of overlapping transactions, for comparing whole streams."""

import random
from typing import Callable, Optional

from harness.database import Database, Session
from harness.server import MAJOR

SCHEMA = """
CREATE TYPE mood AS ENUM ('sad', 'très bien');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN code AS varchar(8);
CREATE DOMAIN moment AS timestamptz;
CREATE SCHEMA side;
CREATE TABLE typed (id int PRIMARY KEY, n int NOT NULL, body text,
                    twice int GENERATED ALWAYS AS (n * 2) STORED, {columns});
CREATE TABLE whole (id int, n int NOT NULL, body text, "é é" mood DEFAULT 'sad');
ALTER TABLE whole REPLICA IDENTITY FULL;
CREATE TABLE side.indexed (id int NOT NULL, n int NOT NULL, body text NOT NULL, secret text);
CREATE UNIQUE INDEX by_body ON side.indexed (id, n, body);
ALTER TABLE side.indexed REPLICA IDENTITY USING INDEX by_body;
CREATE TABLE parted (id int, n int, body text, m mood DEFAULT 'sad', PRIMARY KEY (id, n))
    PARTITION BY RANGE (n);
CREATE TABLE leaf_low (gone int, m mood, body text, n int NOT NULL, id int NOT NULL);
ALTER TABLE leaf_low DROP gone;
ALTER TABLE parted ATTACH PARTITION leaf_low FOR VALUES FROM (0) TO (5);
CREATE TABLE middle PARTITION OF parted DEFAULT PARTITION BY HASH (id);
CREATE TABLE leaf_even PARTITION OF middle FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE leaf_odd PARTITION OF middle FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE parent (id int PRIMARY KEY, n int NOT NULL, body text);
CREATE TABLE child (extra int DEFAULT 7, PRIMARY KEY (id)) INHERITS (parent);
ALTER TABLE typed ALTER body SET STORAGE EXTERNAL;
ALTER TABLE whole ALTER body SET STORAGE EXTERNAL;
ALTER TABLE side.indexed ALTER body SET STORAGE EXTERNAL;
CREATE PUBLICATION everything FOR ALL TABLES;
CREATE PUBLICATION rooted FOR ALL TABLES WITH (publish_via_partition_root);
CREATE PUBLICATION side FOR TABLES IN SCHEMA side;
CREATE PUBLICATION additions FOR TABLE whole WHERE (n = 1), parent WHERE (n < 5)
    WITH (publish = 'insert');
CREATE PUBLICATION chosen FOR TABLE typed WHERE (id / 2 * 2 = id), whole WHERE (n > 4),
    side.indexed (id, n, body) WHERE (n < 6), parted (id, n) WHERE (n <> 3)
    WITH (publish_via_partition_root);
"""
PUBLICATIONS = ["everything", "rooted", "side", "chosen", "additions", "chosen,additions",
                "everything,rooted", "additions, side"]
IDENTITIES = {  # those that every publication allows
    "typed": ["DEFAULT", "USING INDEX typed_pkey"],
    "whole": ["FULL"],
    "side.indexed": ["USING INDEX by_body"],
    "parted": ["DEFAULT", "USING INDEX parted_pkey"],
    "parent": ["DEFAULT", "FULL"],
}
TABLES = list(IDENTITIES)

TIMES = ["2026-03-01 09:03:35.1234", "1999-12-31 23:59:59", "0044-03-15 12:00 BC", "infinity",
         "-infinity", "12345-01-01 00:00:00.000001", "0001-01-01"]
TEXTS = ["", "plain", "café ñ", "a'b\"c\\d\n\t"]
VALUES = {
    "bool": ["t", "f"],
    "int2": ["-32768", "7"],
    "int4": ["-2147483648", "0", "2147483647"],
    "int8": ["-9223372036854775808", "9007199254740993"],
    "numeric": ["0", "0.000", "-0.00012", "1e40", "NaN", "Infinity", "-Infinity", "12345.678900"],
    "numeric(9,2)": ["1", "-9999999.99"],
    "float4": ["1.1", "NaN"],
    "float8": ["0.1234567890123456", "-0", "1e300", "-Infinity"],
    "text": TEXTS, "varchar(20)": TEXTS, "char(12)": TEXTS, "name": TEXTS, "code": ["é", "x"],
    "date": TIMES, "timestamp": TIMES, "timestamptz": TIMES, "moment": TIMES,
    "timetz": ["01:02:03+05:30"],
    "interval": ["1 year -2 days 03:04:05.6"],
    "bytea": ["", "\\x00ff5c27"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "json": ['{"a" : [1,  2]}'],
    "jsonb": ['{"é": [1.50, null, true, {}, []], "b": "\\u0001\\"\\\\\\b\\f\\n/\\u007f"}', "1e3",
              '"x"', "[]", "null"],
    "inet": ["10.0.0.0/8"],
    "bit(3)": ["101"],
    "int[]": ["{}", "{{1,NULL},{3,4}}", "[0:1]={1,2}"],
    "mood": ["sad", "très bien"],
    "mood[]": ["{sad,NULL}"],
    "pair": ["(1,é)", "(,)"],
    "tstzrange": ["empty", "[2020-01-01,)"],
    "aclitem": ["postgres=r/postgres"],  # it has no binary form
}
BODIES = ["''", "'naïve'", "repeat('x', 2100)", "repeat('é', 1200)"]
LANE = 1_000_000


def create_schema(db: Database) -> None:
    db(SCHEMA.format(columns=", ".join(f"c{i} {kind}" for i, kind in enumerate(VALUES))))


class Lane:
    """A session with a range of ids to itself, so that no statement waits for another's."""

    def __init__(self, session: Session, number: int) -> None:
        self.session = session
        self.name = f"lane{number}"
        self.first_id = self.next_id = number * LANE
        self.state = "idle"
        self.savepoints = 0
        self.written: set[str] = set()
        self.altered: set[str] = set()


class Interleaving:
    """"before_abort" is called before each rollback; without it there are none."""

    def __init__(self, db: Database, rng: random.Random) -> None:
        self.db = db
        self.rng = rng
        self._names = iter(range(LANE))
        create_schema(db)
        self._lanes = [Lane(db.session(options="-c lock_timeout=60s"), n) for n in range(3)]
        self._before_abort: Optional[Callable[[], object]] = None
        origin = f"{db.name} origin"
        db("SELECT pg_replication_origin_create(%s)", origin)
        self._lanes[0].session("SELECT pg_replication_origin_session_setup(%s)", origin)

    def close(self) -> None:
        self._end_all()
        self._lanes[0].session("SELECT pg_replication_origin_session_reset()")
        self.db("SELECT pg_replication_origin_drop(%s)", f"{self.db.name} origin")

    def run(self, steps: int, ddl: bool, before_abort: Optional[Callable[[], object]] = None,
            leave_open: bool = False) -> None:
        self._before_abort = before_abort
        weights = {self._insert: 6, self._insert_many: 3, self._update: 7, self._delete: 2,
                   self._message: 1, self._savepoint: 4, self._end: 4,
                   self._alter_table: 3 * ddl, self._alter_others: 1.5 * ddl}
        for step in self.rng.choices(list(weights), list(weights.values()), k=steps):
            lane = self.rng.choice(self._lanes)
            if lane.state == "idle":
                self._begin(lane)
            (self._end if lane.state == "prepared" else step)(lane)
        if not leave_open:
            self._end_all()

    def _end_all(self) -> None:
        for lane in self._lanes:
            while lane.state != "idle":
                self._end(lane)

    def _begin(self, lane: Lane) -> None:
        lane.session("BEGIN")
        lane.state = "open"
        if lane is self._lanes[0]:
            lane.session("SELECT pg_replication_origin_xact_setup('1/2345', '2020-01-01')")

    def _aborts(self, chance: float) -> bool:
        if self._before_abort is None or self.rng.random() >= chance:
            return False
        self._before_abort()
        return True

    def _end(self, lane: Lane) -> None:
        if lane.state == "open" and self.rng.random() < 0.3:
            lane.session(f"PREPARE TRANSACTION '{self.db.name} {lane.name}'")
            lane.state = "prepared"
            return
        # The server itself can fail to decode DDL that was prepared and then rolled back.
        may_abort = lane.state == "open" or not lane.altered
        verb = "ROLLBACK" if may_abort and self._aborts(0.25) else "COMMIT"
        lane.session(verb if lane.state == "open"
                     else f"{verb} PREPARED '{self.db.name} {lane.name}'")
        lane.state, lane.savepoints, lane.written, lane.altered = "idle", 0, set(), set()

    def _savepoint(self, lane: Lane) -> None:
        if lane.savepoints and self._aborts(0.7):
            lane.savepoints = self.rng.randint(1, lane.savepoints)
            lane.session(f"ROLLBACK TO s{lane.savepoints}")
        else:
            lane.savepoints += 1
            lane.session(f"SAVEPOINT s{lane.savepoints}")

    def _claim(self, lane: Lane, exclusive: bool = False) -> Optional[str]:
        taken = {table for other in self._lanes if other is not lane
                 for table in (other.written if exclusive else other.altered)}
        free = [table for table in TABLES if table not in taken]
        if not free:
            return None
        table = self.rng.choice(free)
        lane.written.add(table)
        if exclusive:
            lane.altered.add(table)
        return table

    def _insert(self, lane: Lane, count: int = 3, body: Optional[str] = None) -> None:
        if not (table := self._claim(lane)):
            return
        chosen = {f"c{i}": self.rng.choice([*values, None])
                  for i, values in enumerate(VALUES.values()) if table == "typed"}
        target = self.rng.choice(["parent", "child"]) if table == "parent" else table
        lane.session(f"INSERT INTO {target} ({', '.join(['id, n, body', *chosen])}) "
                     f"SELECT g, mod(g, 10), {body or self.rng.choice(BODIES)}"
                     f"{', %s' * len(chosen)} FROM generate_series(%s, %s) g",
                     *chosen.values(), lane.next_id, lane.next_id + count - 1)
        lane.next_id += count

    def _insert_many(self, lane: Lane) -> None:
        """Often more than the least logical_decoding_work_mem."""
        self._insert(lane, self.rng.randint(20, 70), "repeat('y', 1200)")

    def _some_rows(self, lane: Lane) -> str:
        return (f"id BETWEEN {lane.first_id} AND {lane.next_id} "
                f"AND mod(abs(id), 9) = {self.rng.randrange(9)}")

    def _update(self, lane: Lane) -> None:
        changes = ["n = mod(n + 3, 10)", "n = n", f"body = {self.rng.choice(BODIES)}",
                   f"id = {2 * lane.first_id + LANE - 2} - id, body = body || ''"]
        if table := self._claim(lane):
            lane.session(f"UPDATE {table} SET {self.rng.choice(changes)} "
                         f"WHERE {self._some_rows(lane)}")

    def _delete(self, lane: Lane) -> None:
        if table := self._claim(lane):
            lane.session(f"DELETE FROM {table} WHERE {self._some_rows(lane)}")

    def _message(self, lane: Lane) -> None:
        lane.session("SELECT pg_logical_emit_message(%s, 'né', '\\x00ff'::bytea)",
                     self.rng.random() < 0.6)

    def _alter_table(self, lane: Lane) -> None:
        if not (table := self._claim(lane, exclusive=True)):
            return
        new = f"x{next(self._names)}"
        lane.session(self.rng.choice([
            f"ALTER TABLE {table} ADD {new} mood DEFAULT 'sad'",
            f"ALTER TABLE {table} ADD {new} float8 DEFAULT random()",
            f"ALTER TABLE {table} ADD {new} int; ALTER TABLE {table} DROP {new}",
            f"ALTER TABLE {table} ADD {new} int; ALTER TABLE {table} RENAME {new} TO {new}b",
            f"ALTER TABLE {table} ADD {new} int; ALTER TABLE {table} ALTER {new} TYPE numeric(5)",
            f"CREATE INDEX ON {table} (n)",
            f"ALTER TABLE {table} REPLICA IDENTITY {self.rng.choice(IDENTITIES[table])}",
            f"TRUNCATE {table}",
            f"TRUNCATE {table} RESTART IDENTITY CASCADE",
            f"CREATE TABLE {new} (); INSERT INTO {new} DEFAULT VALUES",
            f"CREATE MATERIALIZED VIEW {new} AS SELECT 1 AS one",
        ]))

    def _alter_others(self, lane: Lane) -> None:
        """These wait for no writer, and one that overlaps may meet either definition."""
        self._end_all()
        new = f"x{next(self._names)}"
        write = f"INSERT INTO {new}.indexed VALUES (-{next(self._names)}, 1, '')"
        if MAJOR < 16:
            write = ""  # pgoutput would use the schema's old name
        self.db(self.rng.choice([
            "ALTER PUBLICATION chosen DROP TABLE whole; "
            f"ALTER PUBLICATION chosen ADD TABLE whole WHERE (n > {self.rng.randrange(9)})",
            "ALTER PUBLICATION chosen DROP TABLE parted; ALTER PUBLICATION chosen ADD TABLE "
            f"parted {self.rng.choice(['(id, n)', '(id, n, m)'])}",
            "ALTER PUBLICATION everything SET (publish = "
            f"'{self.rng.choice(['insert, delete', 'insert, update, delete, truncate'])}')",
            f"ALTER PUBLICATION everything SET (publish_via_partition_root = "
            f"{self.rng.random() < 0.5})",
            f"CREATE PUBLICATION {new} FOR TABLE whole",
            f"ALTER SCHEMA side RENAME TO {new}; {write}; ALTER SCHEMA {new} RENAME TO side",
            f"ALTER TYPE mood ADD VALUE '{new}'",
            "ANALYZE whole",
        ]))
