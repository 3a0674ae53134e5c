"""A schema as awkward as a real one, with writers and migrations for it."""

import random
from pathlib import Path

import psycopg2

from harness.database import Database, Session
from harness.writers import BackgroundSessions

SCHEMA = (Path(__file__).parent / "awkward.sql").read_text()
ODD = '"Odd ""Schema"""."a.b; DROP TABLE teams --"'

# {a} and {b} are numbers from 1 to 9, and {n} is a large one.
WRITES = [
    "INSERT INTO teams (name) VALUES ('team {n}')",
    "UPDATE teams SET lead_id = (SELECT max(id) FROM people), kind = 'b' WHERE id = {a}",
    "DELETE FROM teams WHERE id = (SELECT max(id) FROM teams) AND id > 5",
    "INSERT INTO people (team_id, email, name, bio) SELECT max(id), 'P{n}@example.com', 'N\\{n}',"
    " repeat('text ', {a} * 300) FROM teams",
    "UPDATE people SET name = 'M{n}', mood = 'it''s ok' WHERE id % 9 = {a}",
    "UPDATE people SET id = {n} WHERE id = {a} * 4",
    "UPDATE people SET badge = DEFAULT, email = lower(email::text) WHERE id = {a}{b}",
    "DELETE FROM people WHERE id = 40 + {a}",
    "INSERT INTO sales.orders (day, person_id, amount)"
    " SELECT date '2025-12-27' + {a}, id, {n} % 1000 FROM people LIMIT {b}",
    "UPDATE sales.orders SET day = day + 3 * ({a} - 5), amount = {b} WHERE id % 90 = {a}0",
    "DELETE FROM sales.orders WHERE amount = {a}{b}",
    "UPDATE vehicles SET wheels = {a} WHERE id = 1",
    "INSERT INTO cars VALUES ({n}, 4, 'X')",
    f"INSERT INTO {ODD} VALUES ('K{{a}}', 'n=>{{n}}') ON CONFLICT (\"select\")"
    " DO UPDATE SET \"select\" = 'k{a}', place = {b}",
    f"DELETE FROM {ODD} WHERE \"select\"::text = 'k{{a}}'",
    "UPDATE paths SET note = '{n}', path = 'a.n{a}' WHERE feeling::mood = 'sad'",
    "UPDATE codes SET label = '{n}' WHERE code = md5('{a}')::uuid",
    "INSERT INTO readings SELECT {a}, round(1.0, {b}), '(1,2)', '[ ]' FROM generate_series(1, 3)",
    "UPDATE readings SET sensor = {b} WHERE ctid = (SELECT min(ctid) FROM readings)",
    "DELETE FROM readings WHERE sensor = {a} AND scale(value) < {b}",
    "INSERT INTO nothing DEFAULT VALUES",
    "DELETE FROM nothing WHERE ctid = (SELECT min(ctid) FROM nothing)",
    "UPDATE slots SET place = -place WHERE place IN ({a}, {b});"
    " UPDATE slots SET place = {a} + {b} + place WHERE place < 0",
    "UPDATE ranks SET rank = 6 - rank, id = 6 - id",
    "UPDATE link_{a} SET n = n + 1",
    "DELETE FROM link_7{a} WHERE id = {b}",
    "INSERT INTO link_7{a} (id, n) SELECT i, 0 FROM generate_series({n}, {n} + 15 * {b}) i",
    "UPDATE link_1{a} SET n = n + 1 WHERE id = {b}",
]

MIGRATIONS = [
    "ALTER TABLE link_{a} ADD c{b} int",
    "ALTER TABLE link_{a} ADD c{b} int NOT NULL DEFAULT {n}",
    "ALTER TABLE link_{a} ADD c{b} float8 DEFAULT random()",
    "ALTER TABLE link_{a} DROP c{b}",
    "ALTER TABLE link_{a} RENAME c{a} TO c{b}",
    "ALTER TABLE link_{a} ALTER n TYPE numeric USING n * 2",
    "ALTER TABLE link_{a} ALTER n SET DEFAULT {b}",
    "ALTER TABLE link_1{a} RENAME TO swap; ALTER TABLE link_1{b} RENAME TO link_1{a};"
    " ALTER TABLE swap RENAME TO link_1{b}",
    "CREATE INDEX index_{b} ON link_{a} (n)",
    "DROP INDEX index_{b}",
    "CREATE TABLE new_{a} (id serial PRIMARY KEY, m mood); INSERT INTO new_{a} (m) VALUES ('sad')",
    "CREATE TABLE new_{a} AS SELECT id, name FROM teams; ALTER TABLE new_{a} ADD PRIMARY KEY (id)",
    "ALTER TABLE new_{a} SET SCHEMA sales",
    "DROP TABLE new_{a}",
    "ALTER TYPE mood ADD VALUE 'mood {a}' BEFORE 'happy'",
    "UPDATE people SET mood = 'mood {a}' WHERE id = {b}",
    "ALTER TYPE mood RENAME VALUE 'mood {a}' TO 'mood {b}'",
    "ALTER TABLE sales.orders ADD c{a} text DEFAULT 'x'",
    "ALTER TABLE sales.orders DROP c{a}",
    "CREATE TABLE sales.orders_203{a} PARTITION OF sales.orders"
    " FOR VALUES FROM ('203{a}-01-01') TO ('203{a}-12-31');"
    " INSERT INTO sales.orders (day) VALUES ('203{a}-05-05')",
    "ALTER TABLE sales.orders DETACH PARTITION sales.orders_203{a};"
    " DROP TABLE sales.orders_203{a}",
    "ALTER TABLE vehicles ADD c{a} int DEFAULT {b}",
    "ALTER TABLE vehicles DROP c{a}",
    "TRUNCATE link_85",
    "ALTER TABLE codes SET UNLOGGED; UPDATE codes SET label = '{n}'; ALTER TABLE codes SET LOGGED",
    "CLUSTER link_{a} USING link_{a}_pkey",
]


def try_one(session: Session, statements: list[str], rng: random.Random, count: int = 1) -> None:
    """A transaction of random statements, which the source may refuse."""
    text = ";".join(statement.format(a=rng.randint(1, 9), b=rng.randint(1, 9),
                                     n=rng.randrange(10**3, 10**9))
                    for statement in rng.choices(statements, k=count))
    try:
        session(f"SET LOCAL deadlock_timeout = '100ms'; {text}")
    except psycopg2.Error as error:
        if error.pgcode is None or error.pgcode == "42601":
            raise


class Application(BackgroundSessions):
    """Writers, the first of which also migrates in that share of its transactions."""

    def __init__(self, db: Database, seed: int, migrating: float = 0) -> None:
        self._migrating = migrating
        self._generators = [random.Random(f"{seed} {number}") for number in range(2)]
        super().__init__(db, len(self._generators))

    def transaction(self, session: Session, number: int, rng: random.Random) -> None:
        rng = self._generators[number]
        self._stop.wait(0.005)
        if number == 0 and rng.random() < self._migrating:
            try_one(session, MIGRATIONS, rng)
        else:
            try_one(session, WRITES, rng, rng.randint(1, 3))
