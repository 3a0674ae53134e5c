"""What the consumer's names mean must not shift with privileges or with DDL."""

import pytest

from harness.brief import refused
from harness.live import LiveStream


def test_citext_never_falls_back_to_comparing_as_text(db):
    role = f"reader_{db.name}"
    db(f"""CREATE EXTENSION citext; CREATE ROLE {role} LOGIN REPLICATION;
           CREATE TABLE t (id int PRIMARY KEY, name citext);
           REVOKE ALL ON SCHEMA public FROM PUBLIC""")
    slot = db.slot().through(db.session(role))
    db("INSERT INTO t VALUES (1, 'ABC')")
    with refused("42501", "citext"):
        slot.peek(query="SELECT id FROM t WHERE name <> 'abc'")
    assert [event["new"] for event in slot.read(query="SELECT name FROM t WHERE id = 1")] == [
        {"name": "ABC"}]


@pytest.mark.parametrize("option", ["tables", "exclude_tables"])
def test_only_is_refused_before_a_partitioned_table(db, option):
    db("CREATE TABLE t (id int) PARTITION BY RANGE (id)")
    with refused("42809", "no rows of its own"):
        db.slot().read(**{option: "ONLY t"})


def test_a_later_partition_goes_by_the_names_that_columns_have_then(db):
    db("""CREATE TABLE t (id int, tenant int, other int) PARTITION BY RANGE (id);
          CREATE TABLE early PARTITION OF t FOR VALUES FROM (0) TO (10)""")
    with LiveStream(db.slot(), row_filter="tenant = 7", actions="insert") as stream:
        db("INSERT INTO t VALUES (1, 7, 0)")
        assert [event["new"]["id"] for event in stream.transaction()] == [1]
        db("""ALTER TABLE t RENAME tenant TO spare; ALTER TABLE t RENAME other TO tenant;
              CREATE TABLE late PARTITION OF t FOR VALUES FROM (10) TO (20);
              INSERT INTO t VALUES (11, 7, 0), (12, 0, 7)""")
        stale, insert = stream.transaction()
        assert (stale["table"], stale["cause"]) == ("early", "rule")
        assert insert["new"] == {"id": 12, "spare": 0, "tenant": 7}
