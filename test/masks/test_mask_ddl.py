"""No migration lifts a mask."""

import json
import random

import psycopg2
import pytest

from harness.brief import brief
from harness.live import LiveStream
from harness.masks import fake
from harness.soak import amount

OPEN = "*.* = value; users.password = NULL; users.*mail* = fake_email(value)"
CLOSED = "users.id = value; users.name = value; users.email = fake_email(value)"
EMAIL = fake("fake_email", "e")


def rows(events):
    return [event["new"] for event in events if event["op"] == "insert"]


def swap(table, a, b):
    return "".join(f"ALTER TABLE {table} RENAME {old} TO {new};"
                   for old, new in [(a, "swapping"), (b, a), ("swapping", b)])


@pytest.mark.parametrize("masks, ddl, table, expected", [
    (OPEN, "ALTER TABLE users RENAME email TO contact", "users",
     {"contact": EMAIL, "name": "n", "password": None}),
    (OPEN, swap("users", "email", "name"), "users",
     {"name": EMAIL, "email": fake("fake_email", "n"), "password": None}),
    (OPEN, swap("users", "email", "password"), "users",
     {"password": None, "name": "n", "email": None}),
    (OPEN, "ALTER TABLE users RENAME TO people; ALTER TABLE people ADD mail2 text DEFAULT 'e'",
     "people", {"email": EMAIL, "name": "n", "password": None, "mail2": EMAIL}),
    (OPEN, "CREATE SCHEMA old; ALTER TABLE users SET SCHEMA old", "old.users",
     {"email": EMAIL, "name": "n", "password": None}),
    (OPEN, "CREATE TABLE twin (LIKE users); DROP TABLE users; ALTER TABLE twin RENAME TO users",
     "users", {"email": EMAIL, "name": "n", "password": None}),
    (OPEN, "ALTER TABLE users RENAME password TO word; ALTER TABLE users RENAME TO people;"
     "CREATE TABLE staff () INHERITS (people)", "staff",
     {"email": EMAIL, "name": "n", "word": None}),
    (CLOSED, "ALTER TABLE users ADD ssn text DEFAULT 'secret'", "users",
     {"email": EMAIL, "name": "n", "password": None, "ssn": None}),
    (CLOSED, "ALTER TABLE users RENAME name TO title; ALTER TABLE users RENAME TO people", "people",
     {"email": EMAIL, "title": "n", "password": None}),
    (CLOSED, "ALTER TABLE users RENAME name TO title; ALTER TABLE users ADD name text DEFAULT 'x'",
     "users", {"email": EMAIL, "title": None, "password": None, "name": "x"}),
])
def test_a_migration_during_a_stream(db, users, masks, ddl, table, expected):
    with LiveStream(users, masks=masks) as stream:
        db(f"{ddl}; INSERT INTO {table} VALUES (1, 'e', 'n', 'p')")

        assert rows(stream.transaction()) == [{"id": 1, **expected}]


def test_a_backlog_is_read_under_todays_names(db, users):
    db("INSERT INTO users VALUES (1, 'e', 'n', 'p')")
    db("""ALTER TABLE users RENAME email TO mail; ALTER TABLE users RENAME id TO number;
          ALTER TABLE users ADD born date; ALTER TABLE users RENAME TO people""")

    assert rows(users.read(masks="""people.number = value; people.mail = fake_email(value);
                                    people.born = value; *.email = value""")) == [
        {"id": 1, "email": EMAIL, "name": None, "password": None}]


def test_a_table_is_withheld_while_a_named_column_is_gone(db, users):
    db("CREATE TABLE other (id int)")
    with LiveStream(users, masks=OPEN) as stream:
        db("""ALTER TABLE users DROP password, ADD passphrase text;
              INSERT INTO users VALUES (1, 'e', 'n', 'secret'); INSERT INTO other VALUES (2)""")
        assert rows(stream.transaction()) == [{"id": 2}]
        assert 'column "password", which line 1 of the masks names, is gone' in db.server.log()

        db("ALTER TABLE users RENAME passphrase TO password; INSERT INTO users VALUES (3, 'e')")
        assert rows(stream.transaction()) == [
            {"id": 3, "email": EMAIL, "name": None, "password": None}]


@pytest.mark.parametrize("rule", [{}, {"tables": "log"}, {"query": "TABLE log"}], ids=str)
def test_partitions_of_one_layout_keep_their_own_masks(db, users, rule):
    db("CREATE TABLE log (id int, who text, what text) PARTITION BY LIST (id)")
    for number in range(1, 5):
        db(f"CREATE TABLE log{number} PARTITION OF log FOR VALUES IN ({number})")
    masks = """log.* = value; log.who = fake_email(value);
               log2.who = 'two'; log2.what = NULL; log3.who = value"""
    usual = {"who": EMAIL, "what": "w"}

    with LiveStream(users, masks=masks, **rule) as stream:
        db("""CREATE TABLE late (what text, who text, id int);
              ALTER TABLE log ATTACH PARTITION late FOR VALUES IN (5);
              INSERT INTO log SELECT n, 'e', 'w' FROM generate_series(1, 5) n""")
        assert rows(stream.transaction()) == [
            {"id": 1, **usual}, {"id": 2, "who": "two", "what": None},
            *({"id": number, **usual} for number in (3, 4, 5))]


def test_a_detached_partition_stays_masked(db, users):
    db("""CREATE TABLE log (id int, who text) PARTITION BY LIST (id);
          CREATE TABLE part PARTITION OF log DEFAULT""")

    with LiveStream(users, masks="*.* = value; log.who = fake_email(value)") as stream:
        db("ALTER TABLE log DETACH PARTITION part; INSERT INTO part VALUES (1, 'e')")
        assert rows(stream.transaction()) == [{"id": 1, "who": EMAIL}]


@pytest.mark.parametrize("seed", range(amount(4, 60)))
def test_random_migrations_show_no_secret(db, users, seed):
    """Secrets go wherever the names of a mask are or have been."""
    chance, logged = random.Random(seed), len(db.server.log())
    db("""DROP TABLE users; CREATE TABLE marker (n int);
          CREATE TABLE users (id int, password text, a text, b text) PARTITION BY LIST (id);
          CREATE TABLE part PARTITION OF users DEFAULT; CREATE TABLE t1 (LIKE users)""")
    tables, columns = ["users", "t1", "t2", "t3", "part"], ["password", "email", "a", "b", "c"]
    were_users, secret_columns, output = set(), set(), []

    def fill():
        nonlocal were_users
        were_users |= set(db.column("""SELECT oid FROM pg_class WHERE relname = 'users' UNION
                                       SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY (%s)
                                       OR inhparent = to_regclass('users')""", list(were_users)))
        for oid, table, attnums, names in db("""
                SELECT c.oid, relname, array_agg(attnum), array_agg(attname::text)
                FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND atttypid = 'text'::regtype
                WHERE relname = ANY (%s) AND relkind = 'r' GROUP BY 1, 2""", tables):
            secret_columns.update((oid, attnum) for attnum, name in zip(attnums, names)
                                  if oid in were_users and name in ("password", "email"))
            db(f"INSERT INTO {table} ({', '.join(names)}) VALUES %s", tuple(
                "secret" if (oid, attnum) in secret_columns else "plain" for attnum in attnums))
        db("INSERT INTO marker VALUES (1)")
        while not output or output[-1]["table"] != "marker":
            output.extend(stream.transaction())
        output.append({"table": None})

    with LiveStream(users, masks=OPEN) as stream:
        fill()
        for _ in range(60):
            (t, u), (c, d) = chance.sample(tables, 2), chance.sample(columns, 2)
            try:
                db(chance.choice([
                    f"ALTER TABLE {t} RENAME {c} TO {d}", swap(t, c, d), swap(t, c, d),
                    f"ALTER TABLE {t} RENAME TO {u}", f"ALTER TABLE {t} ADD {c} text",
                    f"ALTER TABLE {t} DROP {c}", f"CREATE TABLE {t} (LIKE {u})",
                    f"ALTER TABLE {t} RENAME TO x; ALTER TABLE {u} RENAME TO {t};"
                    f"ALTER TABLE x RENAME TO {u}", f"ALTER TABLE {t} DETACH PARTITION {u}",
                    f"CREATE TABLE {t} PARTITION OF {u} DEFAULT",
                    f"ALTER TABLE {t} ATTACH PARTITION {u} DEFAULT"]))
            except psycopg2.Error:
                continue
            fill()
    text = json.dumps(output) + db.server.log()[logged:]
    assert "secret" not in text and "plain" in text


@pytest.mark.parametrize("take, free", [
    ("CREATE TABLE users (id int PRIMARY KEY)", "ALTER TABLE users RENAME TO others"),
    ("CREATE VIEW users AS TABLE people", "DROP VIEW users"),
    ("CREATE SEQUENCE users", "DROP SEQUENCE users"),
])
def test_a_renamed_table_is_stale_when_its_old_name_is_taken_or_freed(db, users, take, free):
    with LiveStream(users, masks="users.* = value; *.id = value") as stream:
        def migrate(ddl, number):
            db(f"{ddl}; INSERT INTO people (id, name) VALUES ({number}, 'n')")
            return [event for event in brief(stream.transaction()) if event[1] == "people"]

        stale = ("stale", "people")
        assert migrate("ALTER TABLE users RENAME TO people", 1)[-1][2:] == (1, None, "n", None)
        assert migrate(take, 2) == [stale, ("insert", "people", 2, None, None, None)]
        assert migrate(free, 3) == [stale, ("insert", "people", 3, None, "n", None)]
