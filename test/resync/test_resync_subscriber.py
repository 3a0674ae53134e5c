"""A resync reaches a PostgreSQL subscriber, however it takes large transactions."""

import pytest

from harness.database import Database
from harness.resync import held_resync, resync
from harness.server import MAJOR, wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, note text);"


@pytest.mark.parametrize("streaming", ["off", "on", "parallel"])
def test_other_transactions_are_applied_during_a_large_resync(server, db, streaming):
    if streaming == "parallel" and MAJOR < 16:
        pytest.skip("parallel streaming came with 16")
    db(TABLE + """CREATE EXTENSION filterdecode; CREATE PUBLICATION p FOR TABLE t;
        INSERT INTO t SELECT i, repeat(md5(i::text), 5) FROM generate_series(1, 3000) i""")
    db(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    slot = db.slot()
    logged = len(server.log())

    def wait_for_equal(query):
        def equal():
            assert "deadlock detected" not in server.log()[logged:]
            return copy(query) == db(query)
        wait_until(equal, "the subscriber")

    with Database(server) as copy:
        copy(TABLE + "INSERT INTO t VALUES (-1, 'left over')")
        copy(f"""CREATE SUBSCRIPTION s CONNECTION %s PUBLICATION p WITH (create_slot = false,
                 slot_name = {slot.name}, copy_data = false, streaming = {streaming})""", db.dsn())
        copy("SET lock_timeout = '30s'")
        try:
            db("BEGIN; SAVEPOINT s")
            resync(slot, "t")
            db("ROLLBACK TO s; COMMIT")
            with held_resync(slot, "t") as writer:
                for number in range(5001, 5004):
                    db("INSERT INTO t VALUES (%s, 'during')", number)
                    wait_for_equal("SELECT * FROM t WHERE id > 5000 ORDER BY id")
                writer("UPDATE t SET note = 'late' WHERE id < 4; DELETE FROM t WHERE id = 5001")
            wait_for_equal("TABLE t ORDER BY id")
            assert db("SELECT name FROM pg_ls_tmpdir() WHERE name NOT LIKE '%fileset'") == []
        finally:
            copy("ALTER SUBSCRIPTION s DISABLE; ALTER SUBSCRIPTION s SET (slot_name = NONE)")
            copy("DROP SUBSCRIPTION s")
