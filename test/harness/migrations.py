"""A seeded workload of writes and DDL from several connections, with each rule's own SELECT.

Whatever no rule may show has SECRET in it: the column "secret" where rules choose columns, and
every row of schema "priv" and of table "pub.hid".
"""

import random
from typing import Callable, Iterator, NamedTuple, Optional

import psycopg2

from harness.database import Database, Event, Session
from harness.migrated_copy import Name

COLUMNS = "id int NOT NULL, k int NOT NULL, day int NOT NULL, note text, secret text, m mood"
SCHEMA = f"""
CREATE EXTENSION filterdecode; CREATE SCHEMA pub; CREATE SCHEMA priv; CREATE SCHEMA f;
CREATE TYPE mood AS ENUM ('m1', 'm2'); CREATE SEQUENCE ids;
CREATE FUNCTION shout(text) RETURNS text IMMUTABLE RETURN upper($1);
CREATE FUNCTION make(name text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('CREATE TABLE %s ({COLUMNS}, PRIMARY KEY (id, k, day))', name); END $$;
SELECT make(name) FROM unnest('{{pub.a, pub.b, pub.q, priv.c, priv.d}}'::text[]) name;
CREATE TABLE pub.p (LIKE pub.a INCLUDING ALL) PARTITION BY RANGE (day);
CREATE TABLE pub.p0 PARTITION OF pub.p FOR VALUES FROM (0) TO (1);
CREATE TABLE pub.p1 PARTITION OF pub.p FOR VALUES FROM (1) TO (2);
CREATE TABLE pub.hid (LIKE pub.a INCLUDING ALL) PARTITION BY LIST (id);
CREATE VIEW f.a AS SELECT id, k, day, shout(note), m FROM pub.a WHERE k = 1;
CREATE VIEW f.p AS SELECT id, k, day FROM pub.p;
CREATE PUBLICATION chosen FOR TABLE pub.a WHERE (k = 0), pub.p
    WITH (publish_via_partition_root);
"""
QUERY = "SELECT id, k, day, shout(note), m FROM pub.q WHERE k = 1"
MASKS = """*.id = value; *.k = value; *.day = value; *.note = value; *.c* = value;
           *.secret = fake_email(value); *.x* = scramble(value)"""
HIDDEN_COLUMN = "SECRET-COLUMN"
HIDDEN_ROW = "SECRET-ROW"
DAYS = 4
FEED = "migrated"

# A table on which no rule depends, so that it can move to where its rows are secret.
LOOSE = """relkind = 'r' AND NOT relispartition AND relname <> 'q' AND NOT EXISTS (
    SELECT FROM pg_depend WHERE refobjid = c.oid
       AND classid IN ('pg_rewrite'::regclass, 'pg_publication_rel'::regclass))"""
LOOSE_AND_SHOWN = f"{LOOSE} AND relnamespace = 'pub'::regnamespace"

Results = dict[Name, Optional[list[Event]]]  # None where an open transaction has locked it


class Rule(NamedTuple):
    options: dict[str, str]
    selects: str  # gives each copy's schema, table, view and SELECT
    secrets: tuple[str, ...]


STREAMED_TABLES = """FROM pg_class c, format('pub.%I', relname) name
    WHERE relnamespace = 'pub'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
      AND relpersistence = 'p' AND relname <> 'hid'"""
MASKED_COLUMNS = r"""(SELECT string_agg(format('%s AS %I', CASE
        WHEN attname = 'secret' THEN 'filterdecode.fake_email(secret)'
        WHEN attname LIKE 'x%' THEN format('filterdecode.scramble(%I)', attname)
        WHEN attname ~ '^(id|k|day|note|c.*)$' THEN attname::text ELSE 'NULL' END, attname), ', ')
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)"""
TABLES = {"tables": "pub.*", "exclude_tables": "pub.hid"}
RULES = {
    "tables": Rule(TABLES, f"SELECT 'pub', relname, NULL, 'TABLE ' || name {STREAMED_TABLES}",
                   (HIDDEN_ROW,)),
    "masks": Rule({**TABLES, "masks": MASKS}, f"""
        SELECT 'pub', relname, NULL, format('SELECT %s FROM %s', {MASKED_COLUMNS}, name)
        {STREAMED_TABLES}""", (HIDDEN_ROW, HIDDEN_COLUMN)),
    "query": Rule({"query": QUERY}, f"SELECT 'pub', 'q', NULL, '{QUERY}'",
                  (HIDDEN_ROW, HIDDEN_COLUMN, "secret")),
    "views": Rule({"views": "f.*"}, """
        SELECT table_schema, table_name, 'f.' || view_name, 'TABLE f.' || view_name
        FROM information_schema.view_table_usage WHERE view_schema = 'f'""",
                  (HIDDEN_COLUMN, "secret")),
    "publication": Rule({"publications": "chosen"}, """
        SELECT schemaname, tablename, NULL, format('SELECT * FROM %I.%I WHERE %s', schemaname,
                                                   tablename, coalesce(rowfilter, 'true'))
        FROM pg_publication_tables WHERE pubname = 'chosen'""", ()),
    "feed": Rule({"feed": FEED}, f"""
        SELECT 'pub', relname, NULL, format('SELECT %s FROM %s WHERE %s', CASE
            WHEN options[6] LIKE '%*.m = value'
            THEN replace({MASKED_COLUMNS}, 'NULL AS m', 'm') ELSE {MASKED_COLUMNS} END,
            name, options[8])
        FROM (SELECT c.oid, relname, name {STREAMED_TABLES}) c,
             (SELECT options FROM filterdecode.feeds) feed""", (HIDDEN_ROW, HIDDEN_COLUMN)),
}


def set_feed(row_filter: str = "true", shows_moods: bool = False) -> str:
    """Rule "feed" reads the masks and the filter by their places among the options."""
    masks = f"{MASKS}; *.m = {'value' if shows_moods else 'NULL'}"
    return f"""SELECT filterdecode.set_feed('{FEED}', 'tables', 'pub.*',
        'exclude-tables', 'pub.hid', 'masks', '{masks}', 'row-filter', '{row_filter}')"""


class Migrations:
    """A statement that fails, or would have to wait for another connection, is rolled back."""

    def __init__(self, db: Database, rng: random.Random) -> None:
        db(SCHEMA + set_feed())
        self.rng = rng
        self.done: list[str] = []
        self._numbers = iter(range(100, 1_000_000))
        self._observer = db.session(options="-c lock_timeout=1")
        self._lanes = [db.session(options="-c lock_timeout=1") for _ in range(3)]
        self._open: list[Session] = []

    def results(self, rule: str) -> Results:
        """What the rule's SELECTs give now."""
        results: Results = {}
        for schema, table, view, select in self._listed(RULES[rule].selects):
            try:
                results[schema, table, view] = self._observer.result(select)
            except psycopg2.errors.LockNotAvailable:
                results[schema, table, view] = None
        return results

    def _listed(self, selects: str) -> list[tuple[str, str, Optional[str], str]]:
        return [tuple(row) for row in self._observer(selects)]

    def commits(self, steps: int) -> Iterator[int]:
        """Runs the workload, and yields each XID right after its commit."""
        for _ in range(steps):
            lane = self.rng.choice(self._lanes)
            if lane not in self._open:
                lane("BEGIN")
                self._open.append(lane)
            self._try(lane, self._choose(lane))
            if self.rng.random() < 0.35:
                yield from self._end(lane, self.rng.random() < 0.9)
        for lane in list(self._open):
            yield from self._end(lane, True)

    def _end(self, lane: Session, commits: bool) -> Iterator[int]:
        xid = lane.value("SELECT txid_current()")
        lane("COMMIT" if commits else "ROLLBACK")
        self.done.append(f"{self._lanes.index(lane)}: {'COMMIT' if commits else 'ROLLBACK'} {xid}")
        self._open.remove(lane)
        if commits:
            yield xid

    def _try(self, lane: Session, sql: str) -> None:
        lane("SAVEPOINT attempt")
        try:
            lane(sql)
            self.done.append(f"{self._lanes.index(lane)}: {sql}")
        except (psycopg2.OperationalError, psycopg2.ProgrammingError, psycopg2.IntegrityError,
                psycopg2.InternalError, psycopg2.DataError, psycopg2.NotSupportedError):
            lane("ROLLBACK TO attempt")
        lane("RELEASE attempt")

    def _choose(self, lane: Session) -> str:
        kinds: dict[Callable[[Session], str], float] = {
            self._write: 8, self._alter_columns: 3, self._alter_tables: 2,
            self._alter_partitions: 2, self._alter_rules: 2, self._swap: 0.6,
            self._alter_feed: 0.8}
        return self.rng.choices(list(kinds), list(kinds.values()))[0](lane)

    def _table(self, lane: Session, where: str = "true") -> str:
        return str(self.rng.choice(lane.column(f"""
            SELECT c.oid::regclass::text FROM pg_class c WHERE relkind IN ('r', 'p') AND {where}
               AND relnamespace IN ('pub'::regnamespace, 'priv'::regnamespace)
               AND relname NOT LIKE 'h%' ORDER BY 1""") or ["pub.none"]))

    def _insert(self, table: str, count: int, day: Optional[int] = None) -> str:
        note = HIDDEN_ROW if table.startswith(("priv.", "pub.h")) else "note"
        day = self.rng.randrange(DAYS) if day is None else day
        return f"""INSERT INTO {table} (id, k, day, note, secret, m)
            SELECT nextval('ids'), g % 2, {day}, '{note}', '{HIDDEN_COLUMN}', enum_first(NULL::mood)
            FROM generate_series(1, {count}) g"""

    def _write(self, lane: Session) -> str:
        table = self._table(lane)
        some = f"WHERE id % 3 = {self.rng.randrange(3)}"
        return self.rng.choices([
            self._insert(table, 3), self._insert(table, 3, day=self.rng.randrange(2)),
            f"UPDATE {table} SET k = 1 - k {some}", f"UPDATE {table} SET note = note || '.' {some}",
            f"DELETE FROM {table} {some}", f"TRUNCATE {table}",
            f"{self._insert(table, 500)}; DELETE FROM {table} WHERE id > currval('ids') - 498",
        ], [3, 3, 2, 1, 1, 0.3, 0.3])[0]

    def _alter_columns(self, lane: Session) -> str:
        table = self._table(lane, "NOT relispartition")
        new = f"c{next(self._numbers)}"
        old, other = self.rng.choices(lane.column(f"""
            SELECT attname FROM pg_attribute WHERE attrelid = to_regclass('{table}')
               AND attname ~ '^c[0-9]' ORDER BY 1""") or ["none"], k=2)
        return f"ALTER TABLE {table} " + self.rng.choice([
            f"ADD {new} int", f"ADD {new} int DEFAULT 7", f"ADD {new} mood DEFAULT 'm2'",
            f"ADD x{next(self._numbers)} text DEFAULT 'masked'", f"ADD {new} serial",
            f"ADD {new} text DEFAULT 'x'; CLUSTER {table} USING {self._key(lane, table)}",
            f"DROP {old}", f"RENAME {old} TO {new}", f"ALTER {old} TYPE text",
            f"RENAME {old} TO {new}; ALTER TABLE {table} RENAME {other} TO {old}",
            f"ALTER {old} TYPE bigint USING id * 2", "ALTER note TYPE varchar(200)",
            f"ADD {new} text; UPDATE {table} SET {new} = 'swapped'; "
            f"ALTER TABLE {table} DROP note; ALTER TABLE {table} RENAME {new} TO note",
            "REPLICA IDENTITY FULL", "REPLICA IDENTITY DEFAULT",
        ])

    @staticmethod
    def _key(lane: Session, table: str) -> str:
        return str(lane.value("""SELECT max(quote_ident(relname)) FROM pg_index, pg_class c
            WHERE indrelid = to_regclass(%s) AND c.oid = indexrelid""", table))

    def _alter_tables(self, lane: Session) -> str:
        table, other = self._table(lane, LOOSE_AND_SHOWN), self._table(lane, LOOSE_AND_SHOWN)
        hidden = self._table(lane, f"{LOOSE} AND relnamespace = 'priv'::regnamespace")
        any_table = self._table(lane, "relname <> 'q' AND relkind = 'r'")
        number = next(self._numbers)
        return self.rng.choice([
            f"SELECT make('pub.t{number}'); {self._insert(f'pub.t{number}', 2)}",
            f"SELECT make('priv.t{number}'); {self._insert(f'priv.t{number}', 2)}",
            f"CREATE TEMP TABLE t{number} ON COMMIT DROP AS TABLE {table}",
            f"DROP TABLE {table}", f"ALTER TABLE {any_table} RENAME TO t{number}",
            f"ALTER TABLE {table} RENAME TO t{number}; ALTER TABLE {other} RENAME TO {table[4:]};"
            f"ALTER TABLE pub.t{number} RENAME TO {other[4:]}",
            f"ALTER TABLE {table} SET SCHEMA priv",
            f"UPDATE {hidden} SET note = 'scrubbed'; ALTER TABLE {hidden} SET SCHEMA pub",
            f"ALTER TABLE {table} SET UNLOGGED; DELETE FROM {table} WHERE k = 0;"
            f"ALTER TABLE {table} SET LOGGED",
            f"SELECT make('pub.h{number}'); INSERT INTO pub.h{number} (id, k, day, note) "
            f"VALUES ({number}, 1, 0, '{HIDDEN_ROW}');"
            f"ALTER TABLE pub.hid ATTACH PARTITION pub.h{number} FOR VALUES IN ({number})",
        ])

    def _alter_partitions(self, lane: Session) -> str:
        leaf = self._table(lane, "relispartition")
        new = f"pub.t{next(self._numbers)}"
        day = self.rng.randrange(DAYS)
        bound = f"FOR VALUES FROM ({day}) TO ({day + 1})"
        like = f"CREATE TABLE {new} (LIKE pub.p INCLUDING ALL)"
        return self.rng.choice([
            f"CREATE TABLE {new} PARTITION OF pub.p {bound}",
            f"{like}; ALTER TABLE pub.p ATTACH PARTITION {new} {bound}",
            f"{like}; {self._insert(new, 2, day)};"
            f"ALTER TABLE pub.p ATTACH PARTITION {new} {bound}",
            f"ALTER TABLE pub.p ATTACH PARTITION {self._table(lane, LOOSE_AND_SHOWN)} {bound}",
            f"ALTER TABLE pub.p DETACH PARTITION {leaf}", f"DROP TABLE {leaf}",
        ])

    def _alter_rules(self, lane: Session) -> str:
        table = self._table(lane, "relnamespace = 'pub'::regnamespace AND relname <> 'q' "
                                  "AND NOT relispartition")
        view = f"f.{self.rng.choice('apv')}"
        k = self.rng.randrange(2)
        number = next(self._numbers)
        label = lane.value("SELECT enum_first(NULL::mood)::text")
        return self.rng.choice([
            f"CREATE OR REPLACE VIEW {view} AS SELECT id, k, day FROM {table} WHERE k = {k}",
            f"CREATE OR REPLACE VIEW f.p AS SELECT id, k, day FROM pub.p WHERE k >= {k}",
            "DROP VIEW f.v",
            f"CREATE OR REPLACE FUNCTION shout(text) RETURNS text IMMUTABLE RETURN $1 || '{k}'",
            f"ALTER PUBLICATION chosen ADD TABLE {table} WHERE (k = {k})",
            f"ALTER PUBLICATION chosen SET TABLE pub.p WHERE (k >= {k}), {table}",
            f"ALTER PUBLICATION chosen DROP TABLE {table}",
            f"ALTER TYPE mood RENAME VALUE '{label}' TO 'm{number}'",
            f"ALTER TYPE mood ADD VALUE 'm{number}'",
        ])

    def _alter_feed(self, lane: Session) -> str:
        return set_feed(self.rng.choice(["true", "k = 0", "k = 1", "day < 2"]),
                        self.rng.random() < 0.5)

    def _swap(self, lane: Session) -> str:
        """An online migration of the table that the query names."""
        new = f"t{next(self._numbers)}"
        return f"""SELECT make('priv.{new}'); {self._insert(f'priv.{new}', 3)};
            UPDATE priv.{new} SET note = 'rebuilt'; DROP TABLE pub.q;
            ALTER TABLE priv.{new} SET SCHEMA pub; ALTER TABLE pub.{new} RENAME TO q"""
