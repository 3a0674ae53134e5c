"""An invalidation at any moment changes nothing, and a cancel takes effect at once."""

import threading

import psycopg2.errors
import pytest

from harness.database import option_pairs
from harness.saboteur import install_saboteur
from harness.soak import FORMATS, SOAK, amount

SCHEMA = """
    CREATE SCHEMA feeds;
    CREATE TYPE mood AS ENUM ('calm', 'cross');
    CREATE TYPE pair AS (wire tripwire, m mood);
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE TABLE t (id positive PRIMARY KEY, m mood, pairs pair[], span int4range, doc text);
    ALTER TABLE t REPLICA IDENTITY FULL, ALTER doc SET STORAGE EXTERNAL;
    CREATE TABLE root (k int PRIMARY KEY, wire tripwire) PARTITION BY RANGE (k);
    CREATE TABLE leaf (wire tripwire, k int NOT NULL);
    ALTER TABLE root ATTACH PARTITION leaf DEFAULT;
    CREATE VIEW feeds.t AS SELECT id, m::text, pairs, span, md5(doc), 6 / (trip(id) - 3) AS x
        FROM t WHERE m = 'calm' AND trip(id) > 0;
    CREATE VIEW feeds.root AS SELECT k, wire FROM root WHERE trip(k) <> 2;
    CREATE PUBLICATION p FOR TABLE t, root WHERE (k < 9) WITH (publish_via_partition_root);
    CREATE EXTENSION filterdecode"""
WRITES = [
    """INSERT INTO t VALUES (1, 'calm', '{"(1,calm)","(2,cross)"}', '[1,5)', repeat('d', 3000)),
                            (2, 'cross', NULL, NULL, 'd'), (3, 'calm', NULL, NULL, 'd')""",
    "INSERT INTO root VALUES (1, 1), (2, 2), (9, 9)",
    "UPDATE t SET m = 'calm' WHERE id < 3",
    "ALTER TABLE t ADD extra int DEFAULT 7; DELETE FROM t WHERE id = 2",
    """CREATE OR REPLACE VIEW feeds.root AS SELECT k, wire FROM root WHERE trip(k) <> 1;
       UPDATE root SET wire = 5""",
    "SELECT filterdecode.resync('{slot}', 'root')",
    "TRUNCATE leaf",
]
RULES = {
    "views": {"views": "feeds.*", "publications": "p"},
    "query": {"query": "SELECT id, pairs, m, doc FROM t WHERE m IN ('calm'); TABLE root",
              "tables": "t, root"},
}


@pytest.fixture
def db(db):
    install_saboteur(db)
    return db


@pytest.fixture
def slot(db):
    db(SCHEMA)
    slot = db.slot()
    for statement in WRITES:
        db(statement.replace("{slot}", slot.name))
    return slot


def decode(slot, session, name, rules, upto=None):
    """The protocol may describe a table again after an invalidation, as pgoutput does."""
    options = {**FORMATS[name], **RULES[rules], "on_error": "skip"}
    messages = map(bytes, slot.through(session).messages("peek_binary", options, upto))
    return [message for message in messages if message[:1] not in b"RY"]


def assert_undisturbed(slot, session):
    for name in FORMATS:
        for rules in RULES:
            expected = decode(slot, slot.db, name, rules)
            assert len(expected) > 15
            assert decode(slot, session, name, rules) == expected


@pytest.mark.parametrize("one_in", [40] if SOAK == 1 else [1, 3, 10, 40, 150])
def test_caches_discarded_at_any_catalog_access(db, slot, one_in):
    session = db.session()
    session("SELECT keep_discarding_caches(%s, %s)", one_in, SOAK)
    assert_undisturbed(slot, session)
    for rules in RULES.values():
        arguments = option_pairs({**rules, "on_error": "skip"})
        for call in ("SELECT filterdecode.snapshot(VARIADIC %s)",
                     "SELECT filterdecode.check(VARIADIC %s)::text"):
            assert session(call, arguments) == db(call, arguments)
    assert session.value("SELECT count_discards()") > 100


def test_caches_discarded_inside_expressions_and_output_functions(db, slot):
    session = db.session()
    session("SELECT arm_tripwire(true, 0)")
    assert_undisturbed(slot, session)
    assert session.value("SELECT count_discards()") > 50


def test_a_storm_of_invalidations_from_another_connection(db, slot):
    expected = {(name, rules): decode(slot, db, name, rules) for name in ("json", "pgoutput")
                for rules in RULES}
    calm, stormy = threading.Event(), db.session()
    # Reading the storm's own WAL would take longer at each round.
    end = db.value("SELECT pg_current_wal_lsn()")

    def storm():
        while not calm.wait(0.002):
            stormy("""GRANT SELECT ON t, root, leaf, feeds.t TO PUBLIC;
                      GRANT USAGE ON TYPE mood, pair TO PUBLIC;
                      GRANT USAGE ON SCHEMA feeds TO PUBLIC; ALTER FUNCTION trip COST 2""")

    thread = threading.Thread(target=storm)
    thread.start()
    try:
        for (name, rules), messages in [*expected.items()] * amount(2, 10):
            assert decode(slot, db, name, rules, end) == messages
        assert thread.is_alive()
    finally:
        calm.set()
        thread.join()


ROWS = "INSERT INTO t SELECT generate_series(1, 100)"
LOOPS = {
    "rows sent": ("CREATE VIEW feeds.v AS SELECT trip(id) FROM t", ROWS),
    "rows filtered": ("CREATE VIEW feeds.v AS SELECT id FROM t WHERE trip(id) < 0", ROWS),
    "views of one row": ("".join(f"CREATE VIEW feeds.v{i} AS SELECT id FROM t WHERE trip(id) < 0;"
                                 for i in range(100)), "INSERT INTO t VALUES (1)"),
    "elements of one array": (
        "CREATE VIEW feeds.v AS SELECT wires FROM t",
        "INSERT INTO t SELECT 1, array_agg(i::tripwire) FROM generate_series(1, 100) i"),
    "rows of a resync": (
        f"CREATE VIEW feeds.v AS SELECT id FROM t WHERE trip(id) < 0; {ROWS}",
        "SELECT filterdecode.resync('{slot}', 't')"),
}


@pytest.mark.parametrize("loop", LOOPS)
def test_a_cancel_ends_a_loop_at_its_next_step_and_loses_nothing(db, loop):
    definitions, write = LOOPS[loop]
    db(f"""CREATE EXTENSION filterdecode; CREATE SCHEMA feeds;
           CREATE TABLE t (id int PRIMARY KEY, wires tripwire[]); {definitions}""")
    slot = db.slot()
    db(write.replace("{slot}", slot.name))
    options = {"views": "feeds.*", "on_error": "skip"}
    expected = slot.peek(**options)

    for call in (lambda: slot.read(**options),
                 lambda: db("SELECT filterdecode.snapshot(VARIADIC %s)", option_pairs(options))):
        db("SELECT arm_tripwire(false, 10)")
        with pytest.raises(psycopg2.errors.QueryCanceled):
            call()
        assert db.value("SELECT count_trips()") == 10
    assert slot.read(**options) == expected


@pytest.mark.parametrize("rules", [{"views": "feeds.*"}, {"publications": "p"}], ids=str)
def test_rules_are_read_with_cold_caches_inside_a_transaction_in_progress(db, rules):
    """There the server refuses a catalog scan that is nested in another."""
    db("""CREATE TABLE a (id int); CREATE TABLE b (id int); CREATE TABLE c (id int);
          CREATE PUBLICATION p FOR TABLE a, b, c;
          CREATE SCHEMA feeds; CREATE VIEW feeds.c AS TABLE c;
          SET logical_decoding_work_mem = '64kB'""")
    slot, writer = db.slot(), db.session()
    writer("BEGIN; INSERT INTO c SELECT generate_series(1, 2000)")
    db("CHECKPOINT")
    messages = slot.messages("peek_binary", {"proto_version": "2", "streaming": "on", **rules})
    assert sum(bytes(message[:1]) == b"I" for message in messages) > 1000
