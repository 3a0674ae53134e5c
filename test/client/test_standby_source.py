"""A source that is a standby, or that has taken over from its primary."""

import pytest

from harness.database import Database, Session
from harness.program import Copy
from harness.server import MAJOR, Server

TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)"


def test_after_a_failover_the_target_gives_up_what_the_new_primary_never_had(db):
    with Server() as primary:
        source = Database(primary)
        source(TABLE)
        copy = Copy(source, db)
        copy.once(row_filter="id <> 3")
        with Server(primary) as standby:
            survivor = Session(standby.connect(source.name))
            survivor("SELECT pg_promote()")
            source("INSERT INTO t VALUES (4)")
            copy.once()
            survivor("DELETE FROM t WHERE id = 1")

            copy.ends[0] = standby.dsn(source.name)
            assert "every table will be compared" in copy.once()

    assert db.column("TABLE t") == [2]


@pytest.mark.skipif(MAJOR < 16, reason="a standby cannot decode")
def test_a_standby_serves_a_feed_that_was_set_on_its_primary(db):
    def nudged(condition):
        """A standby's new slot waits for the primary to log what is running."""
        return lambda: source("SELECT pg_log_standby_snapshot()") and condition()

    with Server() as primary:
        source = Database(primary)
        source(f"{TABLE}; CREATE EXTENSION filterdecode; SELECT filterdecode.set_feed('s')")
        with Server(primary, hot_standby_feedback="on") as standby:
            copy = Copy(source, db)
            copy.ends[0] = standby.dsn(source.name)
            assert "set_feed() on the primary" in copy.run("copy", status=2).stderr

            with copy.start("--slot=s") as follower:
                follower.wait_until(
                    nudged(lambda: "following" in follower.output()),
                    "the load")
                source("ALTER TABLE t ADD n int DEFAULT 1; DELETE FROM t WHERE id = 1")
                follower.wait_until(copy.is_equal, "the migration")
            assert "only the primary can drop it" in copy.run("drop").stderr
