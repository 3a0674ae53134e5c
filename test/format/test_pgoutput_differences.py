"""Where the format departs from pgoutput on purpose. docs/reference/pgoutput.md lists each."""

import psycopg2
import pytest

from harness.protocol import UNCHANGED, Consumer, peek
from harness.server import MAJOR

OPTIONS = {"proto_version": 1, "publication_names": "p"}
PARTITIONED = """
CREATE TABLE root (a int NOT NULL, b int NOT NULL, c int NOT NULL) PARTITION BY LIST (a);
CREATE TABLE leaf (c int NOT NULL, b int NOT NULL, a int NOT NULL);
ALTER TABLE root ATTACH PARTITION leaf DEFAULT;
"""
VIA_ROOT = "publish_via_partition_root"


def run(db, setup, *writes):
    """Returns our slot and pgoutput's."""
    db(setup)
    slots = db.slot(), db.slot("pgoutput")
    for write in writes:
        db(write)
    return slots


def changes(slot, **options):
    return Consumer(peek(slot, **{**OPTIONS, **options})).changes


def refusal(slot, **options):
    with pytest.raises(psycopg2.Error) as error:
        changes(slot, **options)
    return error.value.pgcode


def descriptions(slot):
    return [data for _, data in peek(slot, **OPTIONS) if data[:1] == b"R"]


def identity(table, columns):
    return (f"CREATE UNIQUE INDEX {table}_identity ON {table} ({columns});"
            f"ALTER TABLE {table} REPLICA IDENTITY USING INDEX {table}_identity;")


def test_row_that_enters_without_its_toast_value(db):
    ours, theirs = run(
        db, "CREATE TABLE t (id int PRIMARY KEY, body text); ALTER TABLE t ALTER body SET STORAGE "
        "EXTERNAL; CREATE PUBLICATION p FOR TABLE t WHERE (id > 1)",
        "INSERT INTO t VALUES (1, repeat('x', 9000))", "UPDATE t SET id = 2")
    [change] = changes(theirs)
    assert (change.kind, change.rows["N"]["body"]) == ("I", UNCHANGED)
    assert refusal(ours) == "55000"


def test_partition_whose_identity_lacks_the_roots(db):
    ours, theirs = run(
        db, PARTITIONED + identity("root", "a, b") + identity("leaf", "a, c")
        + "INSERT INTO root VALUES (1, 2, 3);"
        f"CREATE PUBLICATION p FOR TABLE root WITH ({VIA_ROOT})", "DELETE FROM root")
    [change] = changes(theirs)
    assert (change.relation.key, change.rows["K"]["b"]) == (["a", "b"], None)
    assert refusal(ours) == "55000"


def test_partition_whose_identity_is_not_unique_under_the_root(db):
    ours, theirs = run(
        db, PARTITIONED + identity("leaf", "c")
        + "INSERT INTO root VALUES (1, 2, 3);"
        f"CREATE PUBLICATION p FOR TABLE root WITH ({VIA_ROOT})", "DELETE FROM root")
    assert [change.relation.key for change in changes(theirs)] == [[]]
    assert refusal(ours) == "55000"


def test_column_list_with_half_of_the_roots_key(db):
    ours, theirs = run(
        db, PARTITIONED + identity("root", "a, b") + identity("leaf", "a, c")
        + "INSERT INTO root VALUES (1, 2, 3);"
        f"CREATE PUBLICATION p FOR TABLE root (a, c) WITH ({VIA_ROOT})", "DELETE FROM root")
    assert [change.relation.key for change in changes(theirs)] == [["a"]]
    assert [change.relation.key for change in changes(ours)] == [["a", "c"]]


def test_partition_is_not_described(db):
    ours, theirs = run(
        db, f"{PARTITIONED} CREATE PUBLICATION p FOR TABLE root (a) WITH ({VIA_ROOT})",
        "INSERT INTO root VALUES (1, 2, 3)")
    root, leaf = descriptions(theirs)
    assert b"leaf\0" in leaf and b"c\0" in leaf
    assert descriptions(ours) == [root]


def test_operation_of_a_lower_publication_keeps_its_filter(db):
    ours, theirs = run(
        db, PARTITIONED + f"CREATE PUBLICATION p FOR TABLE root WITH ({VIA_ROOT}, publish = "
        "'truncate'); CREATE PUBLICATION q FOR TABLE leaf WHERE (a = 1) WITH (publish = 'insert')",
        "INSERT INTO root VALUES (1, 0, 0), (2, 0, 0)")
    assert len(changes(theirs, publication_names="p,q")) == 2
    assert [change.rows["N"]["a"] for change in changes(ours, publication_names="p,q")] == [b"1"]


def test_truncate_only_publication_keeps_its_column_list(db):
    ours, theirs = run(db, "CREATE TABLE t (id int, secret text);"
                       "CREATE PUBLICATION p FOR TABLE t (id) WITH (publish = 'truncate')",
                       "TRUNCATE t")
    assert changes(theirs)[0].relation.columns == ["id", "secret"]
    assert changes(ours)[0].relation.columns == ["id"]


def test_truncated_partition_gives_a_warning(db):
    ours, theirs = run(db, f"{PARTITIONED} CREATE PUBLICATION p FOR TABLE root WITH ({VIA_ROOT}, "
                       "publish = 'truncate')", "TRUNCATE leaf")
    assert (changes(theirs), db.take_warnings()) == ([], [])
    assert changes(ours) == []
    [warning] = db.take_warnings()
    assert 'partition "public.leaf" was truncated' in warning


def test_renamed_schema(db):
    ours, theirs = run(db, "CREATE SCHEMA a; CREATE TABLE a.t (id int PRIMARY KEY);"
                       "CREATE PUBLICATION p FOR TABLE a.t", "INSERT INTO a.t VALUES (1)",
                       "ALTER SCHEMA a RENAME TO b", "INSERT INTO b.t VALUES (2)")
    assert changes(theirs)[1].relation.name == ("a.t" if MAJOR < 16 else "b.t")
    assert changes(ours)[1].relation.name == "b.t"


def test_change_from_before_the_publication(db):
    ours, theirs = run(db, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)",
                       "CREATE PUBLICATION p FOR TABLE t", "INSERT INTO t VALUES (2)")
    assert [change.rows for change in changes(ours)] == [{"N": {"id": b"2"}}]
    missing, stale = db.take_warnings()
    assert ('"p" does not exist' if MAJOR < 18 else 'skipped loading publication "p"') in missing
    assert '"public.t" is stale' in stale
    if MAJOR < 18:
        assert refusal(theirs) == "42704"
    else:
        assert changes(theirs) == changes(ours)


def test_missing_publication_is_noticed_at_start(db):
    ours, theirs = run(db, "SELECT")
    assert (changes(theirs), db.take_warnings()) == ([], [])
    if MAJOR < 18:
        assert refusal(ours) == "42704"
    else:
        assert (changes(ours), len(db.take_warnings())) == ([], 1)


@pytest.mark.skipif(MAJOR < 18, reason="before 18 a missing publication is an error")
def test_missing_publication_is_named_again_at_the_first_change(db):
    ours, theirs = run(db, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    assert changes(theirs) == []
    [their_warning] = db.take_warnings()
    assert changes(ours) == []
    at_start, at_change = db.take_warnings()
    assert 'publication "p" does not exist' in at_start
    assert at_change.splitlines()[0] == their_warning.splitlines()[0]


def test_filter_that_raises_can_be_skipped(db):
    ours, theirs = run(db, "CREATE TABLE t (id int PRIMARY KEY);"
                       "CREATE PUBLICATION p FOR TABLE t WHERE (100 / id > 1)",
                       "INSERT INTO t VALUES (0), (1)")
    assert refusal(theirs) == refusal(ours) == "22012"
    assert [change.rows for change in changes(ours, on_error="skip")] == [{"N": {"id": b"1"}}]


@pytest.mark.skipif(MAJOR >= 18, reason="from 18 the server refuses the write")
def test_key_that_is_not_sent(db):
    ours, theirs = run(
        db, "CREATE TABLE t (n int, id int GENERATED ALWAYS AS (n * 2) STORED PRIMARY KEY);"
        "INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t", "DELETE FROM t")
    assert [change.rows for change in changes(theirs)] == [{"K": {"n": None}}]
    assert refusal(ours) == "42P10"


def test_options_that_pgoutput_insists_on_or_lacks(db):
    ours, theirs = run(db, "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t",
                       "INSERT INTO t VALUES (1)")
    expected = peek(theirs, **OPTIONS)
    assert peek(ours, proto_version=1) == peek(ours, format="pgoutput", origin="none") == expected
    with pytest.raises(psycopg2.Error):
        peek(theirs, proto_version=1)


def test_no_stream_abort_for_a_transaction_that_was_never_streamed(db):
    ours, theirs = run(
        db, "CREATE TABLE t (id int); CREATE PUBLICATION p FOR TABLE t;"
        "SET logical_decoding_work_mem = '64kB'",
        """BEGIN; INSERT INTO t VALUES (0); SAVEPOINT a; INSERT INTO t VALUES (1); RELEASE a;
           INSERT INTO t SELECT generate_series(2, 5000); ROLLBACK""", "INSERT INTO t VALUES (7)")
    assert [data[:1] for _, data in peek(ours, **OPTIONS)] == [b"B", b"R", b"I", b"C"]
    if db.connection.server_version == 180006:
        assert peek(theirs, **OPTIONS)[0][1][:1] == b"A"
