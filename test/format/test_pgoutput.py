"""What the pgoutput format does with rules that pgoutput does not have."""

import psycopg2
import pytest

from harness.protocol import UNCHANGED, Consumer, Walsender, flush_wal, peek
from harness.server import MAJOR

STREAMING = {"proto_version": 3, "streaming": "on"}
SMALL_MEMORY = "-c logical_decoding_work_mem=64kB"
FAILS_ON_ZERO = "SELECT id, 100 / id AS share FROM t"


def many(first, table="t"):
    """Enough to be streamed."""
    return f"INSERT INTO {table} SELECT generate_series({first}, {first + 999})"


def changes(slot, **options):
    return Consumer(peek(slot, **{"proto_version": 1, **options})).changes


def ids(found):
    return [int(change.rows["N"]["id"]) for change in found]


def kinds(messages):
    return {chr(data[0]) for _, data in messages}


@pytest.fixture
def slot(db):
    db("CREATE TABLE t (id int PRIMARY KEY); SET logical_decoding_work_mem = '64kB'")
    return db.slot()


@pytest.mark.parametrize("options, sqlstate", [
    ({"proto_version": 0}, "0A000"),
    ({"proto_version": 4 if MAJOR < 16 else 5}, "0A000"),
    ({"proto_version": "one"}, "22023"),
    ({"proto_version": [1, 1]}, "42601"),
    ({"proto_version": 1, "streaming": "on"}, "22023"),
    ({"proto_version": 2, "two_phase": "on"}, "22023"),
    ({"proto_version": 3, "streaming": "parallel"}, None),
    ({"proto_version": 2, "streaming": "maybe"}, None),
    ({"proto_version": 1, "binary": "maybe"}, None),
])
def test_refuses_what_pgoutput_refuses(db, slot, options, sqlstate):
    db("CREATE PUBLICATION p")
    with pytest.raises(psycopg2.Error):
        peek(db.slot("pgoutput"), publication_names="p", **options)
    with pytest.raises(psycopg2.Error) as error:
        peek(slot, publication_names="p", **options)
    assert error.value.pgcode == (sqlstate or "22023")
    assert error.value.diag.message_hint


def test_describes_the_output(db):
    db("CREATE TABLE t (id int PRIMARY KEY, secret text, body text);"
       "ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 'x', repeat('y', 9000)); UPDATE t SET id = 2")
    insert, update = changes(slot, query="SELECT length(body)::int8 AS size, id AS n FROM t")
    assert insert.relation[:4] == ("public.t", "d", ["size", "n"], ["n"])
    assert [int.from_bytes(column[:4], "big") for column in insert.relation.types] == [20, 23]
    assert insert.rows == {"N": {"size": b"9000", "n": b"1"}}
    assert update.rows == {"K": {"size": None, "n": b"1"}, "N": {"size": UNCHANGED, "n": b"2"}}


@pytest.mark.parametrize("root, leaf, output, identity, key", [
    ("a, b", "a, b", "a, b", "i", ["a", "b"]),
    ("a, b", "a, b", "a, c", "i", []),
    ("a, b", "a, b", "a, b + 0 AS b", "i", []),
    ("a, b", "a, c", "a, c", "i", ["a", "c"]),
    ("a, b", "FULL", "a, c", "f", ["a", "c"]),
    (None, "a, c", "a, b, c", "d", ["a", "c"]),
    (None, "c", "a, b, c", "d", []),
    (None, "FULL", "a, b", "f", ["a", "b"]),
])
def test_never_announces_half_a_key(db, root, leaf, output, identity, key):
    db("CREATE TABLE root (a int NOT NULL, b int NOT NULL, c int NOT NULL) PARTITION BY LIST (a);"
       "CREATE TABLE leaf PARTITION OF root DEFAULT")
    for table, columns in {"root": root, "leaf": leaf}.items():
        if columns == "FULL":
            db(f"ALTER TABLE {table} REPLICA IDENTITY FULL")
        elif columns:
            db(f"CREATE UNIQUE INDEX {table}_key ON {table} ({columns});"
               f"ALTER TABLE {table} REPLICA IDENTITY USING INDEX {table}_key")
    slot = db.slot()
    db("INSERT INTO root VALUES (1, 2, 3); DELETE FROM root")
    insert, *deletes = changes(slot, query=f"SELECT {output} FROM root", on_error="skip")
    assert (insert.relation.identity, insert.relation.key) == (identity, key)
    assert len(deletes) == bool(key)
    for delete in deletes:
        old = delete.rows["O" if identity == "f" else "K"]
        assert all(old[name] == insert.rows["N"][name] for name in key)


def test_half_a_key_of_an_ordinary_table(db):
    db("CREATE TABLE t (a int, b int, PRIMARY KEY (a, b))")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 1)")
    assert changes(slot, query="SELECT a FROM t", actions="insert")[0].relation.key == []


def test_description_that_another_partition_replaced(db):
    db("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);"
       "CREATE TABLE two PARTITION OF t FOR VALUES IN (2);"
       "CREATE TABLE rest PARTITION OF t DEFAULT;"
       "CREATE VIEW v AS SELECT id, 'a' AS first FROM t")
    slot = db.slot()
    db("INSERT INTO t VALUES (1)")
    for row, name in [(2, "second"), (3, "first")]:
        db(f"ALTER VIEW v RENAME {'first' if name == 'second' else 'second'} TO {name}")
        db("INSERT INTO t VALUES (%s)", row)
    assert [change.relation.columns[1] for change in changes(slot, views="v")] == [
        "first", "second", "first"]


def test_description_that_a_streamed_transaction_brings_back(db, slot):
    db("CREATE VIEW v AS SELECT id FROM t")
    slow = db.session()
    slow(f"BEGIN; {many(1000)}; SAVEPOINT s; {many(2000)}")
    with Walsender(slot, SMALL_MEMORY, views="v", **STREAMING) as client:
        client.read_up_to(flush_wal(db))
        slow("ROLLBACK TO s")  # so that nothing is left to send
        db("CREATE OR REPLACE VIEW v AS SELECT id, -id AS negative FROM t")
        db("INSERT INTO t VALUES (1)")
        slow("COMMIT")
        db("INSERT INTO t VALUES (2)")
        client.read_up_to(flush_wal(db))
    assert Consumer(client.messages).changes[-1].rows == {"N": {"id": b"2", "negative": b"-2"}}


@pytest.mark.parametrize("ending", ["COMMIT", "PREPARE TRANSACTION 'failing'"])
def test_error_waits_for_the_end(db, slot, ending):
    writer = db.session()
    writer(f"BEGIN; SAVEPOINT s; INSERT INTO t VALUES (0); RELEASE s; {many(1)}")
    with Walsender(slot, SMALL_MEMORY, query=FAILS_ON_ZERO, two_phase="on", **STREAMING) as client:
        client.read_up_to(flush_wal(db))
        assert kinds(client.messages) == set("SRIE")
        writer(ending)
        try:
            with pytest.raises(psycopg2.errors.DivisionByZero, match='INSERT on table "public.t"'):
                client.read_up_to(flush_wal(db))
        finally:
            if ending != "COMMIT":
                db("COMMIT PREPARED 'failing'")
    assert kinds(client.messages) == set("SRIE")
    slot.wait_until_idle()
    assert ids(changes(slot, query=FAILS_ON_ZERO, on_error="skip", **STREAMING)) == list(
        range(1, 1001))


@pytest.mark.parametrize("undo, left", [("ROLLBACK TO outer_one; COMMIT", [-1]), ("ROLLBACK", [])])
def test_error_goes_with_an_abort(db, slot, undo, left):
    writer = db.session()
    writer("BEGIN; INSERT INTO t VALUES (-1); SAVEPOINT outer_one; SAVEPOINT inner_one;"
           f"INSERT INTO t VALUES (0); RELEASE inner_one; {many(1)}")
    with Walsender(slot, SMALL_MEMORY, query=FAILS_ON_ZERO, **STREAMING) as client:
        client.read_up_to(flush_wal(db))
        assert "I" in kinds(client.messages)
        writer(undo)
        db("INSERT INTO t VALUES (7)")
        client.read_up_to(flush_wal(db))
    assert ids(Consumer(client.messages).changes) == left + [7]


def test_error_outlasts_a_later_abort(db, slot):
    db(f"BEGIN; INSERT INTO t VALUES (0); SAVEPOINT s; {many(1)}; ROLLBACK TO s; COMMIT")
    with pytest.raises(psycopg2.errors.DivisionByZero):
        changes(slot, query=FAILS_ON_ZERO, **STREAMING)


@pytest.mark.parametrize("on_error", ["stop", "skip"])
@pytest.mark.parametrize("rule", [{"query": FAILS_ON_ZERO}, {"views": "v"}, {"publications": "p"}])
def test_abort_noticed_while_a_plan_is_built(db, slot, rule, on_error):
    db(f"CREATE VIEW v AS {FAILS_ON_ZERO}; CREATE PUBLICATION p FOR TABLE t WHERE (id > 0)")
    slot.read()
    db("INSERT INTO t VALUES (1)")
    db(f"BEGIN; ALTER PUBLICATION p SET TABLE t; DROP VIEW v; {many(10)}; ROLLBACK")
    db("INSERT INTO t VALUES (2)")
    db(f"BEGIN; SAVEPOINT s; ALTER TABLE t ADD x int; {many(10)}; ROLLBACK TO s;"
       "INSERT INTO t VALUES (3); COMMIT")
    db("VACUUM pg_class, pg_attribute, pg_rewrite, pg_publication_rel")
    assert ids(changes(slot, on_error=on_error, **rule, **STREAMING)) == [1, 2, 3]
    assert db.take_warnings() == []


def test_publication_is_read_inside_an_open_transaction(db, slot):
    """Listing its tables nests one catalog scan in another."""
    db("CREATE TABLE a (); CREATE TABLE b (); CREATE PUBLICATION p FOR TABLE t")
    writer = db.session()
    writer(f"BEGIN; {many(1)}; ALTER PUBLICATION p ADD TABLE a, b; {many(1001)}")
    with Walsender(slot, SMALL_MEMORY, publications="p", **STREAMING) as client:
        client.read_up_to(flush_wal(db))
        writer("COMMIT")
        client.read_up_to(flush_wal(db))
    assert ids(Consumer(client.messages).changes) == list(range(1, 2001))


def test_abort_noticed_in_the_middle_of_a_row(db):
    """Only printing the second label needs a catalog."""
    db("CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE t (id int PRIMARY KEY, m mood);"
       "SET logical_decoding_work_mem = '64kB'")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, 'sad')")
    db("BEGIN; SAVEPOINT s; INSERT INTO t SELECT generate_series(10, 999), 'glad'; ROLLBACK TO s;"
       "INSERT INTO t VALUES (2, 'glad'); COMMIT")
    messages = peek(slot, **STREAMING)
    assert sum(data[:1] == b"S" for _, data in messages) == sum(
        data == b"E" for _, data in messages) > 0
    assert ids(Consumer(messages).changes) == [1, 2]


def test_json_on_a_two_phase_slot_shows_only_commits(db):
    db("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.slot(two_phase=True)
    for row, verb in enumerate(["ROLLBACK", "COMMIT"]):
        db("BEGIN; INSERT INTO t VALUES (%s); PREPARE TRANSACTION 'json'", row)
        early = slot.read()
        db(f"{verb} PREPARED 'json'")
        assert early == []
    assert [event["new"] for event in slot.read()] == [{"id": 1}]
