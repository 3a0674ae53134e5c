"""A random workload, and random options, for comparing with wal2json."""

import copy
import itertools
import random

from harness.database import Database

SETUP = r"""
CREATE SCHEMA "odd s,ch.ema";
CREATE SCHEMA keyed;
CREATE SCHEMA hidden;
CREATE TYPE mood AS ENUM ('sad', 'so "so"');
CREATE TYPE "Shade" AS ENUM ('dark');
CREATE TYPE hidden.pair AS (n int, t text);
CREATE DOMAIN amount AS numeric(8,2);
CREATE DOMAIN small_amount AS amount;
CREATE DOMAIN flag AS bool;
CREATE DOMAIN blob AS bytea;
CREATE DOMAIN ratio AS float8;
CREATE DOMAIN code AS varchar(7);
CREATE SEQUENCE tickets;
CREATE TABLE parts (id int PRIMARY KEY, note text DEFAULT 'root') PARTITION BY HASH (id);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 (note text, id int NOT NULL);
ALTER TABLE parts ATTACH PARTITION parts_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE bare ();
CREATE TABLE long_key (name text PRIMARY KEY, n int);
ALTER TABLE long_key ALTER name SET STORAGE EXTERNAL;
"""
FLOATS = ["0", "-0", "1.5", "0.1", "1e-7", "123456789012345678", "1e20", "NaN", "Infinity",
          "-Infinity"]
TEXTS = ["", "plain", 'q"uo\\te', "\t\n\r\b\f\x01\x1f\x7f/", "žluť 😀", "ab" * 3000]
TIMES = ["2024-02-29 23:59:59.12", "1999-07-01 00:00:00", "1880-01-01 12:00:00.000001",
         "2024-03-10 07:00:00", "0001-01-01 00:00:00", "9999-12-31 23:30:00", "0044-03-15 BC",
         "12000-01-01", "infinity", "-infinity"]
JSONS = ['{"a" : [1, 2.50, 1e3], "b\\n": {"c": null}}', '"x"', "[]", "{}", "true", "-0.5"]
VALUES = {
    "smallint": ["-32768", "0", "32767"],
    "int": ["-2147483648", "7"],
    "bigint": ["-9223372036854775808", "9007199254740993"],
    "oid": ["0", "4294967295"],
    "real": FLOATS, "float8": FLOATS, "ratio": FLOATS,
    "numeric": FLOATS + ["-0.00012300", "1e200"],
    "numeric(5,-2)": ["12345", "NaN"], "amount": ["1.5", "NaN"], "small_amount": ["-3"],
    "bool": ["t", "f"], "flag": ["t", "f"],
    "text": TEXTS, "varchar": TEXTS, "char(5)": ["ab"], "code": ["x\"y"], "name": ["n"],
    '"char"': ["a", '"'], '"char"[]': ["{a}"], "bit(3)": ["101"], "varbit": ["1"],
    "bytea": ["", "\\x00ff5c22"], "blob": ["\\x00ff"], "bytea[]": ['{"\\\\x01"}'],
    "date": TIMES, "timestamp": TIMES, "timestamptz": TIMES, "timestamptz(1)": TIMES,
    "time": ["00:00", "24:00", "01:02:03.0040"], "timetz": ["01:02+05:30"],
    "interval": ["1 year -2 days 03:04:05.6"], "money": ["-12.34"], "inet": ["10.0.0.1/8"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"], "json": JSONS, "jsonb": JSONS,
    "int[]": ["{}", "[2:3]={1,NULL}"], "varchar(3)[]": ['{"a b"}'], "point": ["(0.1,2)"],
    "tstzrange": ["[2020-01-01,)"], "tsvector": ["a:1 b"], "regclass": ["parts"],
    "mood": ["sad", 'so "so"'], "mood[]": ["{sad}"], '"Shade"': ["dark"], '"Shade"[]': ["{dark}"],
    "hidden.pair": ['(1,"a b")'],
}
EXTRAS = ["int DEFAULT 1 + 2", "text NOT NULL DEFAULT 'it''s'", "mood DEFAULT 'sad'",
          "bigint DEFAULT nextval('tickets')", "timestamptz DEFAULT now()",
          "int GENERATED ALWAYS AS (id * 2) STORED", "int GENERATED ALWAYS AS IDENTITY"]
SWITCHES = ["include-transaction", "include-xids", "include-timestamp", "include-origin",
            "include-lsn", "include-schemas", "include-types", "include-type-oids",
            "include-typmod", "include-domain-data-type", "include-column-positions",
            "include-not-null", "include-default", "include-pk", "pretty-print", "write-in-chunks"]
LISTS = {
    "actions": ["", "insert", " update , delete", "truncate,insert"],
    "add-tables": ["public.*", r"odd\ s\,ch\.ema.*, *.parts_0", "*.*", "no.such", r"*.\*", ""],
    "filter-tables": ["*.parts_1 ,public.bare", r"*.\*", "PUBLIC.*", "keyed.*", "*.parts"],
    "add-msg-prefixes": ["a", r"b, a\,b", ""],
    "filter-msg-prefixes": ["a,b", r"a\,b"],
    "filter-origins": ["1", "2, 1", "0", "upstream"],
}
SETTINGS = {
    "DateStyle": ["ISO, MDY", "ISO, DMY", "German", "SQL, DMY", "Postgres"],
    "TimeZone": ["UTC", "America/New_York", "Asia/Kolkata", "Etc/GMT-11"],
    "IntervalStyle": ["postgres", "iso_8601"],
    "extra_float_digits": ["1", "3", "0", "-3"],
    "search_path": ["public", "public, hidden"],
}


def random_options(rng: random.Random) -> list[tuple[str, str]]:
    options = [(name, rng.choice(["1", "on", "True", "0", "f"]))
               for name in SWITCHES if rng.random() < 0.6]
    for name, values in LISTS.items():
        while rng.random() < 0.12:
            options.append((name, rng.choice(values)))
    return options


class Workload:
    """Tables that have a primary key, but another identity, are in schema "keyed"."""

    def __init__(self, db: Database, rng: random.Random) -> None:
        self.db = db
        self.rng = rng
        self.numbers = itertools.count(1)
        self.tables: dict[str, dict[str, str]] = {}
        db(SETUP)
        types = rng.sample(sorted(VALUES), len(VALUES))
        for number, (name, key, identity) in enumerate([
                ("plain", ", PRIMARY KEY (id)", "DEFAULT"),
                ('"odd s,ch.ema"."*"', ", PRIMARY KEY (k, id) INCLUDE (extra)", "DEFAULT"),
                ("whole", "", "FULL"),
                ("keyless", "", "DEFAULT"),
                ("deferred", ", PRIMARY KEY (id) DEFERRABLE", "FULL"),
                ("keyed.whole", ", PRIMARY KEY (id)", "FULL"),
                ("keyed.changing", ", PRIMARY KEY (id), CONSTRAINT other UNIQUE (k)",
                 "USING INDEX other")]):
            columns = {f'"c ""{next(self.numbers)}"': kind
                       for kind in types[number::7] + rng.sample(types, 3)}
            db(f"CREATE TABLE {name} (id int NOT NULL, doc text, k int NOT NULL, "
               + "".join(f"{column} {kind}, " for column, kind in columns.items())
               + f"extra {EXTRAS[number]}{key});"
               f"ALTER TABLE {name} REPLICA IDENTITY {identity}, ALTER doc SET STORAGE EXTERNAL")
            self.tables[name] = columns

    def value(self, kind: str) -> object:
        return None if self.rng.random() < 0.15 else self.rng.choice(VALUES[kind])

    def insert(self, table: str) -> None:
        columns = self.tables[table]
        for _ in range(3):
            number = next(self.numbers)
            self.db(f"INSERT INTO {table} ({', '.join(['id', 'k', 'doc', *columns])}) VALUES %s",
                    (number, number, self.rng.choice([None, "short", "long" * 800]),
                     *map(self.value, columns.values())))

    def some_row(self, table: str) -> str:
        return f"WHERE id = (SELECT {self.rng.choice(['min', 'max'])}(id) FROM {table})"

    def update(self, table: str) -> None:
        change = self.rng.choice(["id", "k", "doc"])
        value = "doc || 'x'" if change == "doc" else next(self.numbers)
        self.db(f"UPDATE {table} SET {change} = {value} {self.some_row(table)}")

    def delete(self, table: str) -> None:
        self.db(f"DELETE FROM {table} {self.some_row(table)}")

    def alter(self, table: str) -> None:
        columns = self.tables[table]
        new, old = f"c{next(self.numbers)}", self.rng.choice(sorted(columns))
        if self.rng.random() < 0.5:
            columns[new] = self.rng.choice(sorted(VALUES))
            self.db(f"ALTER TABLE {table} ADD {new} {columns[new]}, DROP {old}")
            del columns[old]
        else:
            columns[new] = columns.pop(old)
            self.db(f"ALTER TABLE {table} RENAME {old} TO {new}")

    def message(self, table: str) -> None:
        self.db("SELECT pg_logical_emit_message(%s, %s, %s::bytea)", self.rng.random() < 0.6,
                self.rng.choice(["a", "b", "a,b", r"a\,b", 'q"']),
                self.rng.choice(TEXTS + ["cut\0off"]).encode())

    def other(self, table: str) -> None:
        number = next(self.numbers) * 1000
        identity = self.rng.choice(["DEFAULT", "FULL", "NOTHING", "USING INDEX other"])
        self.db(self.rng.choice([
            f"TRUNCATE {table}, bare", "TRUNCATE parts", "TRUNCATE parts_1",
            f"INSERT INTO parts SELECT generate_series({number}, {number + 5})",
            "UPDATE parts SET id = -id - 1 WHERE id = (SELECT max(id) FROM parts)",
            "INSERT INTO bare DEFAULT VALUES", "SELECT txid_current()",
            f"INSERT INTO long_key VALUES (repeat('k', 2300) || {number}); "
            "UPDATE long_key SET n = 1 WHERE n IS NULL",
            f"ALTER TABLE keyed.changing REPLICA IDENTITY {identity}",
            f"ALTER TABLE {table} ADD n{number} {self.rng.choice(EXTRAS[:5])}",
            f"ALTER TABLE {table} ALTER doc SET DEFAULT 'd{number}'",
            f"SAVEPOINT s; INSERT INTO parts VALUES ({number}); ROLLBACK TO s",
            f"SAVEPOINT s; INSERT INTO parts VALUES ({number}); RELEASE s"]))

    def transaction(self) -> None:
        steps = [self.insert, self.update, self.delete, self.alter, self.message, self.other]
        origin = self.rng.choice([None, None, None, "one", "two"])
        if origin:
            self.db("SELECT pg_replication_origin_session_setup(%s)", origin)
        before = copy.deepcopy(self.tables)
        self.db("BEGIN")
        for step in self.rng.choices(steps, [4, 5, 2, 1, 2, 5], k=self.rng.randint(1, 7)):
            step(self.rng.choice(sorted(self.tables)))
        if self.rng.random() < 0.2:
            self.db("PREPARE TRANSACTION 'wal2json'")
            if self.rng.random() < 0.7:
                self.db("COMMIT PREPARED 'wal2json'")
            else:
                self.db("ROLLBACK PREPARED 'wal2json'")
                self.tables = before
        else:
            self.db("COMMIT")
        if origin:
            self.db("SELECT pg_replication_origin_session_reset()")

    def run(self, transactions: int) -> None:
        for table in self.tables:
            self.insert(table)
        for _ in range(transactions):
            self.transaction()
        self.db("INSERT INTO parts SELECT generate_series(10000000, 10000700)")
