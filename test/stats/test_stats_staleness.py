"""When the view stats calls a copy stale, and what becomes of a table's row."""

from datetime import datetime

import pytest

from harness.stats import counts, insert, stale

SCHEMA = {"include-schema": "on"}
SKIP = {"row-filter": "1 / id = 1", "on-error": "skip"}
REWRITE = "ALTER TABLE t ALTER v TYPE bigint USING id * 2"


def make_stale(slot, **options):
    slot.db("INSERT INTO t VALUES (1), (2)")
    slot.db("ALTER TABLE t ADD w int DEFAULT 7")
    events = slot.events(**options)
    assert list(stale(slot)) == ["t"]
    return events


def resync(slot):
    slot.db("SELECT filterdecode.resync(%s, 't')", slot.name)


def test_the_first_reason_stays_until_a_resync_is_delivered(db, slot):
    *_, begin, notice, _ = make_stale(slot)
    db("ALTER TABLE t DROP v; TRUNCATE t")
    slot.read()
    assert db("SELECT stale_since, stale_reason FROM filterdecode.stats") == [
        (datetime.fromisoformat(begin["time"]), notice["reason"])]
    resync(slot)
    slot.peek()
    assert list(stale(slot)) == ["t"]
    slot.read()
    assert db("SELECT stale_since, stale_reason FROM filterdecode.stats") == [(None, None)]


def test_a_resync_that_cannot_be_delivered_or_skips_a_row_leaves_it_stale(db, slot):
    make_stale(slot)
    resync(slot)
    slot.read(actions="insert")
    assert "needs a stream" in stale(slot)["t"]
    db("INSERT INTO t VALUES (0)")
    resync(slot)
    slot.read(**SKIP)
    assert stale(slot)["t"].startswith("a change was skipped")
    assert counts(slot) == {"t": (3, 1, 2)}


@pytest.mark.parametrize("end, left", [("COMMIT", []), ("ROLLBACK", ["t"])])
def test_a_prepared_resync_must_commit(db, slot, end, left):
    options = {"format": "pgoutput", "proto_version": 3, "publication_names": "everything",
               "two_phase": "on"}
    slot = db.slot(two_phase=True)
    make_stale(slot)
    db("BEGIN; SELECT filterdecode.resync(%s, 't'); PREPARE TRANSACTION 'resync'", slot.name)
    slot.messages("get_binary", options)
    assert list(stale(slot)) == ["t"]
    db(f"{end} PREPARED 'resync'")
    slot.messages("get_binary", options)
    assert list(stale(slot)) == left


def test_a_reload_ends_it(db, slot):
    make_stale(slot)
    db(REWRITE)
    assert [event["op"] for event in slot.read(**SCHEMA)].count("truncate") == 1
    assert stale(slot) == {}


def test_a_renamed_table_starts_again_unless_the_stream_renames_the_copy(db, slot):
    insert(slot, 1, 3)
    db("ALTER TABLE t RENAME TO s")
    slot.read()
    assert counts(slot) == {"s": (0, 0, 0)} and list(stale(slot)) == ["s"]

    insert(slot, 4, 5, "s")
    insert(slot, 1, 1, "u")
    db("ALTER TABLE s RENAME TO x; ALTER TABLE u RENAME TO s; ALTER TABLE x RENAME TO u")
    slot.read(**SCHEMA)
    assert counts(slot) == {"u": (2, 0, 0), "s": (1, 0, 0)} and list(stale(slot)) == ["u"]


@pytest.mark.parametrize("options, sent, left", [({}, 4, ["t"]), (SCHEMA, 1, [])])
def test_a_table_that_is_created_again_finds_the_copy_as_it_was_left(db, slot, options, sent, left):
    insert(slot, 1, 3)
    db("DROP TABLE t")
    slot.read(**options)
    assert counts(slot) == {}
    db("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    slot.read(**options)
    assert counts(slot) == {"t": (sent, 0, 0)} and list(stale(slot)) == left
