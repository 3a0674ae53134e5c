"""An out-of-line value is filled in, marked or refused, but never lost."""

import pytest

from harness.brief import brief, refused

BODY = "0123456789" * 900


@pytest.fixture
def slot(db):
    db("""CREATE TABLE t (id int, tenant int, note int, body text, PRIMARY KEY (id, tenant));
          ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
          CREATE PUBLICATION p FOR TABLE t WHERE (tenant = 1);
          CREATE PUBLICATION bodiless FOR TABLE t (id, tenant) WHERE (tenant = 1)""")
    db("INSERT INTO t VALUES (1, 1, 0, %s), (2, 2, 0, %s)", BODY, BODY)
    return db.slot()


def test_an_untouched_value_is_listed_as_unchanged(db, slot):
    db("UPDATE t SET note = 5")
    assert slot.peek(publications="p") == [
        {"op": "update", "schema": "public", "table": "t", "key": {"id": 1, "tenant": 1},
         "new": {"id": 1, "tenant": 1, "note": 5}, "unchanged": ["body"]}]
    assert "unchanged" not in slot.peek(publications="bodiless")[0]


def test_a_written_value_arrives_whole_after_the_table_is_gone(db, slot):
    db("UPDATE t SET body = body || '!', tenant = 1; UPDATE t SET body = NULL WHERE id = 1")
    db("DROP TABLE t")
    assert brief(slot.read(publications="p")) == [
        ("update", "t", 1, 1, 0, BODY + "!"), ("insert", "t", 2, 1, 0, BODY + "!"),
        ("update", "t", 1, 1, 0, None), ("stale", "t")]


def test_a_row_cannot_move_in_without_its_value(db, slot):
    db("UPDATE t SET tenant = 3 - tenant")
    with refused("55000", '"body"', "REPLICA IDENTITY FULL"):
        slot.read(publications="p")
    assert brief(slot.peek(publications="p", on_error="skip")) == [
        ("delete", "t", 1, 1), ("skipped", "t", "55000")]
    assert brief(slot.peek(publications="bodiless")) == [
        ("delete", "t", 1, 1), ("insert", "t", 2, 1)]


def test_full_identity_fills_the_value_in(db, slot):
    db("""DROP PUBLICATION bodiless; ALTER TABLE t REPLICA IDENTITY FULL;
          UPDATE t SET tenant = 1, note = 5""")
    events = slot.read(publications="p")
    assert brief(events) == [("update", "t", 1, 1, 5, BODY), ("insert", "t", 2, 1, 5, BODY)]
    assert events[0]["old"]["body"] == BODY and "unchanged" not in events[0]


def test_an_out_of_line_key_is_filled_in_and_can_be_filtered_on(db):
    db("""CREATE TABLE t (name text PRIMARY KEY, note int);
          ALTER TABLE t ALTER name SET STORAGE EXTERNAL;
          CREATE PUBLICATION p FOR TABLE t WHERE (name LIKE '0%')""")
    name = BODY[:2500]
    db("INSERT INTO t VALUES (%s, 0), ('x' || %s, 0)", name, name)
    slot = db.slot()
    db("UPDATE t SET note = 1; DELETE FROM t")
    events = slot.read(publications="p")
    assert brief(events) == [("update", "t", name, 1), ("delete", "t", name)]
    assert events[0]["key"] == {"name": name}


def test_every_way_of_writing_a_row_carries_its_value(db, slot, tmp_path):
    (tmp_path / "rows").write_text(f"3\t1\t0\t{BODY}\n4\t1\t0\t{BODY}!\n")
    with db.connection.cursor() as cursor, open(tmp_path / "rows") as rows:
        cursor.copy_expert("COPY t FROM STDIN", rows)
    db("""INSERT INTO t SELECT 5, 1, 0, body FROM t WHERE id = 2 ON CONFLICT DO NOTHING;
          INSERT INTO t SELECT 5, 1, 0, body || '?' FROM t WHERE id = 2
              ON CONFLICT (id, tenant) DO UPDATE SET body = excluded.body""")
    assert [event["new"]["body"] for event in slot.read(publications="p")] == [
        BODY, BODY + "!", BODY, BODY + "?"]


def test_a_row_that_changes_partition_arrives_whole(db):
    db("""CREATE TABLE root (id int PRIMARY KEY, body text) PARTITION BY LIST (id);
          ALTER TABLE root ALTER body SET STORAGE EXTERNAL;
          CREATE TABLE one PARTITION OF root FOR VALUES IN (1);
          CREATE TABLE rest PARTITION OF root DEFAULT""")
    db("INSERT INTO root VALUES (1, %s)", BODY)
    slot = db.slot()
    db("UPDATE root SET id = 2")
    assert brief(slot.read(tables="root")) == [("delete", "root", 1), ("insert", "root", 2, BODY)]
