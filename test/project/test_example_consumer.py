"""The example consumer keeps its SQLite files equal to the rules' result."""

import contextlib
import random
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness.database import Session, Slot
from harness.resync import resync
from harness.server import Server, wait_until
from harness.soak import SOAK
from harness.writers import Writers

PROGRAM = Path(__file__).resolve().parents[2] / "examples" / "sqlite_copy.py"
TABLE = "CREATE TABLE t (id int PRIMARY KEY, tenant int, note text);"
FULL = "ALTER TABLE t REPLICA IDENTITY FULL;"
QUERY = "SELECT id, note FROM t WHERE tenant = 1"
FAMILY = TABLE + """CREATE TABLE c (PRIMARY KEY (id)) INHERITS (t);
    CREATE VIEW v AS SELECT id, note FROM t;
    INSERT INTO t VALUES (1, 1, 'parent'), (2, 1, 'parent');
    INSERT INTO c VALUES (1, 1, 'child'), (2, 1, 'child');"""
RELEASE_1_0_0 = "f57c9db"


class Consumer:
    def __init__(self, dsn, slot, folder, program=PROGRAM):
        self.command = [sys.executable, "-B", program, dsn, slot, folder]
        self.slot = slot
        self.folder = folder

    def arguments(self, options):
        return self.command + [f"-o{name}={value}" for name, value in options.items()]

    def catch_up(self, status=0, **options):
        """Returns what it printed."""
        result = subprocess.run(self.arguments(options) + ["--once"], stderr=subprocess.PIPE,
                                text=True, timeout=100)
        assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
        return result.stderr

    @contextlib.contextmanager
    def running(self, **options):
        with subprocess.Popen(self.arguments(options), stderr=subprocess.PIPE, text=True) as child:
            try:
                yield child
                assert child.poll() is None, child.stderr.read()
            finally:
                child.kill()

    def select(self, sql='SELECT * FROM "public.t" ORDER BY 1', file="main.sqlite"):
        with contextlib.closing(sqlite3.connect(self.folder / file)) as copy:
            return copy.execute(sql).fetchall()

    def routes(self):
        """The rows of each route's file that has any."""
        copies = (self.select(file=path) for path in self.folder.glob("route-*.sqlite"))
        return sorted(filter(None, copies))

    def stale(self):
        return self.select("SELECT name FROM stale ORDER BY 1")

    def has(self, db, relation):
        """Is the copy of a table or view exact, and not listed as stale?"""
        return (self.select(f'SELECT * FROM "public.{relation}" ORDER BY 1, 2'), self.stale()) == (
            db(f"TABLE {relation} ORDER BY 1, 2"), [])


@pytest.fixture
def consumer(db, tmp_path):
    db("CREATE EXTENSION filterdecode")
    return Consumer(db.dsn(), f"{db.name}_copy", tmp_path / "copy")


@pytest.fixture
def old_consumer(db, consumer, tmp_path):
    """The example of 1.0.0, on the same slot and folder."""
    for name in "sqlite_copy.py", "sqlite_store.py":
        source = subprocess.run(["git", "show", f"{RELEASE_1_0_0}:examples/{name}"],
                                cwd=PROGRAM.parent, capture_output=True)
        if source.returncode != 0:
            pytest.skip("this checkout lacks the history of 1.0.0")
        (tmp_path / name).write_bytes(source.stdout)
    return Consumer(db.dsn(), consumer.slot, consumer.folder, tmp_path / "sqlite_copy.py")


def test_killed_at_random_under_concurrent_writers(db, consumer):
    db(TABLE + FULL + "INSERT INTO t SELECT i, i % 3, 'n' FROM generate_series(0, 16000) i")
    options = {"query": "SELECT id, note FROM t", "route-by": "tenant"}
    rng = random.Random(1)
    with Writers(db, ids=100) as writers:
        with consumer.running(**options) as child:
            assert child.stderr.readline() == "loading: 5,000 rows\n"
        assert consumer.select("SELECT lsn FROM position") == [(0,)]
        with consumer.running(**options) as child:
            assert any(line.startswith("load done") for line in child.stderr)

        for turn in range(4 * SOAK):
            before = positions(consumer)
            with consumer.running(**options):
                wait_until(lambda: positions(consumer) != before, "progress")
                if turn % 4 == 2:
                    resync(Slot(db, consumer.slot), "t")
                time.sleep(rng.uniform(0, 0.1))
        writers.wait_for_commits(5)

    assert "resync" not in consumer.catch_up(**options)
    assert consumer.routes() == sorted(
        db("SELECT id, note FROM t WHERE tenant = %s ORDER BY id", tenant) for tenant in range(3))


def positions(consumer):
    return [consumer.select("SELECT lsn FROM position", path)
            for path in sorted(consumer.folder.glob("route-*.sqlite"))]


def test_load_and_follow_then_a_new_rule_and_resync(db, consumer):
    db(TABLE + FULL + "INSERT INTO t SELECT i, i % 3, 'n' FROM generate_series(0, 99) i")
    with Writers(db, ids=120) as writers:
        consumer.catch_up(query=QUERY)
        writers.wait_for_commits(30)
    consumer.catch_up(query=QUERY)
    assert consumer.select() == db(QUERY + " ORDER BY id")
    assert consumer.stale() == []

    query = "SELECT id, tenant, md5(note) FROM t WHERE tenant <> 1"
    with Writers(db, ids=120) as writers:
        writers.wait_for_commits(10)
        resync(Slot(db, consumer.slot), "t")
        writers.wait_for_commits(10)
    consumer.catch_up(query=query)
    assert consumer.select() == db(query + " ORDER BY id")
    assert consumer.stale() == []


def test_transactions_that_come_again_change_nothing(db, consumer):
    db("CREATE TABLE t (id int);" + FULL + "INSERT INTO t VALUES (1), (1)")
    consumer.catch_up()
    db("SELECT pg_copy_logical_replication_slot(%s, 'earlier')", consumer.slot)
    db("INSERT INTO t VALUES (2), (1)")
    db("DELETE FROM t WHERE ctid = '(0,1)'")
    consumer.catch_up()
    Slot(db, consumer.slot).wait_until_idle()
    db("SELECT pg_drop_replication_slot(%s), pg_copy_logical_replication_slot('earlier', %s)",
       consumer.slot, consumer.slot)
    consumer.catch_up()
    assert consumer.select() == [(1,), (1,), (2,)]


def test_upsert_unchanged_truncate_and_being_told(db, consumer):
    options = {"query": "SELECT * FROM t WHERE tenant = 1", "upsert": "on", "on-error": "skip"}
    db(TABLE + "ALTER TABLE t ALTER note SET STORAGE EXTERNAL; INSERT INTO t VALUES (9, 1)")
    consumer.catch_up(**options)
    db("""TRUNCATE t; INSERT INTO t VALUES (1, 1, repeat('a', 9000)), (2, 2, 'b'), (3, 1, 'c'),
              (4, 2, repeat('d', 9000));
          UPDATE t SET id = 5 WHERE id = 1; UPDATE t SET tenant = 3 - tenant WHERE id IN (2, 3)""")
    assert consumer.catch_up(**options) == ""
    assert consumer.select() == [(2, 1, "b"), (5, 1, "a" * 9000)]

    for change, reason in [
            ("UPDATE t SET tenant = 1 WHERE id = 4", "the copy does not have"),
            ("CREATE TYPE mood AS ENUM ('a'); ALTER TABLE t ADD m mood DEFAULT 'a';"
             "INSERT INTO t VALUES (6, 1); ALTER TYPE mood RENAME VALUE 'a' TO 'b'", "type"),
            ("ALTER TABLE t REPLICA IDENTITY NOTHING; DELETE FROM t WHERE id = 6", "skipped")]:
        db(change)
        assert reason in consumer.catch_up(**options)
        assert consumer.stale() == [("public.t",)]
        resync(Slot(db, consumer.slot), "t")
    consumer.catch_up(**options)
    assert consumer.stale() == []
    assert consumer.select() == db(options["query"] + " ORDER BY id")


def test_a_views_tables_are_changed_one_by_one(db, consumer):
    db(FAMILY)
    consumer.catch_up(views="v")
    for change in [
            "UPDATE c SET note = 'changed' WHERE id = 1; DELETE FROM c WHERE id = 2",
            "TRUNCATE c",
            "INSERT INTO c VALUES (2, 1, 'c'); TRUNCATE ONLY t; INSERT INTO t VALUES (2, 1, '')",
            f"SELECT filterdecode.resync('{consumer.slot}', 'c')",
            "ALTER VIEW v RENAME note TO remark",
            "ALTER TABLE c RENAME TO d; UPDATE d SET note = 'renamed'",
            "ALTER TABLE d NO INHERIT t",
            "CREATE TABLE e (PRIMARY KEY (id)) INHERITS (t); INSERT INTO e VALUES (2, 1, 'new')",
            "DROP TABLE e"]:
        db(change)
        assert consumer.catch_up(views="v") == "", change
        assert consumer.has(db, "v"), change


def test_a_view_is_stale_until_each_of_its_tables_is_resynced(db, consumer):
    db(FAMILY)
    consumer.catch_up(views="v")
    db("CREATE OR REPLACE VIEW v AS SELECT id, note FROM t WHERE id = 2")
    resync(Slot(db, consumer.slot), "c")
    assert "filter has changed" in consumer.catch_up(views="v")
    assert consumer.stale() == [("public.v",), ("public.v from public.t",)]
    resync(Slot(db, consumer.slot), "t")
    consumer.catch_up(views="v")
    assert consumer.has(db, "v")


def test_a_view_of_more_tables_than_sqlite_unites_at_once(db, consumer):
    db("CREATE TABLE t (a int, b int); CREATE VIEW v AS TABLE t;" + "".join(
        f"CREATE TABLE c{n} () INHERITS (t); INSERT INTO c{n} VALUES ({n});" for n in range(501)))
    consumer.catch_up(views="v")
    assert consumer.has(db, "v")


def test_migrations_need_no_resync(db, consumer):
    db(TABLE + FULL + "INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')")
    consumer.catch_up(**{"route-by": "tenant"})
    for migration in [
            "ALTER TABLE t ADD plan text DEFAULT 'free', ADD empty int",
            "ALTER TABLE t RENAME note TO x; ALTER TABLE t RENAME plan TO note",
            "ALTER TABLE t ALTER id TYPE bigint USING id * 10, DROP x",
            "ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old);" + FULL
            + "INSERT INTO t (id, tenant) SELECT 7, tenant FROM old",
            "DROP TABLE t; ALTER TABLE old RENAME TO t; UPDATE t SET empty = 1"]:
        db(migration)
        assert consumer.catch_up(**{"route-by": "tenant"}) == "", migration
        assert consumer.routes() == [db("SELECT * FROM t WHERE tenant = %s", n) for n in (1, 2)]


def test_being_stale_follows_a_rename_and_ends_with_the_table(db, consumer):
    db("""CREATE TABLE t (id int) PARTITION BY LIST (id);
          CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
          CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (1), (2);
          CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root)""")
    consumer.catch_up(publications="p")
    for change, stale in [("DROP TABLE one", [("public.t",)]),
                          ("ALTER TABLE t RENAME TO u", [("public.u",)]), ("DROP TABLE u", [])]:
        db(change)
        consumer.catch_up(publications="p")
        assert consumer.stale() == stale
    assert consumer.select("SELECT name FROM sqlite_master WHERE name LIKE '%public%'") == []


@pytest.mark.parametrize("relation, options", [
    ("t", {"tables": "t"}), ("v", {"views": "v"}), ("parted", {"views": "parted"})])
def test_files_of_1_0_0_go_on(db, consumer, old_consumer, relation, options):
    db(TABLE + """CREATE TABLE p (LIKE t INCLUDING ALL) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF p FOR VALUES IN (1); CREATE TABLE rest PARTITION OF p DEFAULT;
        CREATE VIEW v AS SELECT id, note FROM t; CREATE VIEW parted AS TABLE p;
        INSERT INTO t VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c'); INSERT INTO p TABLE t""")
    old_consumer.catch_up(**options)
    for change in ["UPDATE {0} SET note = 'x' WHERE id = 1; DELETE FROM {0} WHERE id = 2",
                   "ALTER TABLE {0} ADD more int DEFAULT 7",
                   "TRUNCATE {0}; INSERT INTO {0} VALUES (4)"]:
        db(f"{change.format('t')}; {change.format('p')}")
        assert consumer.catch_up(**options) == ""
        assert consumer.has(db, relation)


def test_a_view_of_several_tables_from_1_0_0_is_stale_until_resynced(db, consumer, old_consumer):
    db(FAMILY)
    old_consumer.catch_up(views="v")
    db("TRUNCATE c")
    assert "public.v from public.t needs a resync" in consumer.catch_up(views="v")
    resync(Slot(db, consumer.slot), "c")
    consumer.catch_up(views="v")
    assert consumer.stale() == [("public.v",), ("public.v from public.t",)]
    resync(Slot(db, consumer.slot), "t")
    consumer.catch_up(views="v")
    assert consumer.has(db, "v")


def test_values_keep_every_digit(db, consumer):
    db("CREATE TABLE t (id bigint PRIMARY KEY, n numeric, j jsonb, s text)")
    row = """INSERT INTO t VALUES (%s, %s, '{"a": [0.10000000000000000001, "1"]}', %s)"""
    db(row, 2**63 - 1, "9" * 5000, "007")
    consumer.catch_up()
    db(row, 9007199254740993, "1.10000000000000000000001", "a\u2028b\n")
    consumer.catch_up()
    document = '{"a":[0.10000000000000000001,"1"]}'
    assert consumer.select() == [
        (9007199254740993, "1.10000000000000000000001", document, "a\u2028b\n"),
        (2**63 - 1, "9" * 5000, document, "007")]


def test_names_and_routes_stay_text(db, consumer):
    routes = ["../up", "/a/b", "US", "us", "", "null", None, "x" * 500, "'; --", "é", "main"]
    db('''CREATE SCHEMA sqlite_x; CREATE TABLE sqlite_x."a"".b ?" (rowid int, "c"") --" text);
          ALTER TABLE sqlite_x."a"".b ?" REPLICA IDENTITY FULL''')
    options = {"route-by": '"c"") --"', "row-filter": "rowid::text <> 'it''s \\'"}
    consumer.catch_up(**options)
    db('INSERT INTO sqlite_x."a"".b ?" SELECT 1, unnest(%s) FROM generate_series(1, 2)', routes)
    db('''DELETE FROM sqlite_x."a"".b ?" WHERE ctid IN
          (SELECT min(ctid) FROM sqlite_x."a"".b ?" GROUP BY "c"") --")''')
    consumer.catch_up(**options)

    assert list(consumer.folder.parent.iterdir()) == [consumer.folder]
    found = []
    for path in consumer.folder.glob("route-*.sqlite"):
        [(table,)] = consumer.select("SELECT tbl_name FROM sqlite_master WHERE sql LIKE "
                                     "'CREATE INDEX%'", path)
        [(_, route)] = consumer.select('SELECT * FROM "{}"'.format(table.replace('"', '""')), path)
        found.append(route)
    assert sorted(found, key=repr) == sorted(routes, key=repr)


def test_refusals_lose_nothing(db, consumer):
    db(TABLE + "INSERT INTO t VALUES (1, 1, 'a')")
    assert "nowhere" in consumer.catch_up(1, query="TABLE nowhere")
    assert db("SELECT 1 FROM pg_replication_slots WHERE database = current_database()") == []
    foreign = Consumer(db.dsn(), db.slot().name, consumer.folder)
    assert "was not made for this folder" in foreign.catch_up(1)

    consumer.catch_up(query=QUERY)
    assert "belongs to slot" in foreign.catch_up(1)
    db("DELETE FROM t")
    assert "cannot deliver DELETE" in consumer.catch_up(1, query=QUERY)
    assert consumer.select() == [(1, "a")]
    consumer.catch_up(query=QUERY, upsert="on")
    assert consumer.select() == []


def test_the_slot_advances_when_idle_and_the_consumer_reconnects(tmp_path):
    with Server() as server:
        db = Session(server.connect())
        db("CREATE EXTENSION filterdecode;" + TABLE + "INSERT INTO t VALUES (0, 1, 'first')")
        consumer = Consumer(server.dsn(), "s", tmp_path)
        with consumer.running(tables="t") as child:
            assert child.stderr.readline() == "load done: 1 rows\n"
            assert "another consumer" in consumer.catch_up(1)
            db("CREATE TABLE other AS SELECT 1")
            end = db.value("SELECT pg_current_wal_flush_lsn()")
            wait_until(lambda: db.value("SELECT confirmed_flush_lsn >= %s "
                                        "FROM pg_replication_slots", end), "the slot to advance")
            for number, mode in enumerate(["fast", "immediate"], 1):
                server.stop(mode)
                server.start()
                db = Session(server.connect())
                db("INSERT INTO t VALUES (%s, 1, 'later')", number)
                wait_until(lambda: consumer.select() == db("TABLE t ORDER BY id"), "the row")
