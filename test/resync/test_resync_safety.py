"""A resync harms no one: other slots, writers and the server are as they were."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from harness.brief import refused
from harness.database import Database, Session, Slot
from harness.resync import resync, wait_until_waiting
from harness.server import Server, wait_until

SETUP = """CREATE EXTENSION filterdecode;
    CREATE TABLE t (id int PRIMARY KEY, note text); ALTER TABLE t ALTER note SET STORAGE EXTERNAL;
    INSERT INTO t VALUES (1, 'private'), (2, repeat('private', 3000))"""
CATALOGS = """SELECT (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_type),
    (SELECT count(*) FROM pg_depend), (SELECT count(*) FROM pg_attribute)"""


@pytest.fixture
def slot(db):
    db(SETUP)
    return db.slot()


def refusal(call, *args, **options):
    with pytest.raises(psycopg2.Error) as caught:
        call(*args, **options)
    assert caught.value.diag.message_primary
    return caught.value.pgcode


def unowned_bytes(db):
    """The size of the database's files that belong to no relation."""
    return db.value("""
        SELECT coalesce(sum((pg_stat_file(folder || name, true)).size), 0)
        FROM (SELECT 'base/' || oid || '/' FROM pg_database WHERE datname = current_database())
            AS base(folder), pg_ls_dir(folder) name
        WHERE pg_filenode_relation(0, substring(name FROM '^[0-9]+')::oid) IS NULL
            AND name ~ '^[0-9]'""")


@pytest.mark.parametrize("plugin, function, options", [
    ("filterdecode", "get", {}),
    ("pgoutput", "get_binary", {"proto_version": 1, "publication_names": "p", "messages": "on"}),
    ("test_decoding", "get", {"skip-empty-xacts": "on"}),
    ("wal2json", "get", {"format-version": 2, "include-transaction": "off"})])
def test_no_other_slot_sees_it(db, slot, plugin, function, options):
    if not db("SELECT 1 FROM pg_config, pg_ls_dir(setting) file "
              "WHERE name = 'PKGLIBDIR' AND file = %s || '.so'", plugin):
        pytest.skip(f"this server has no {plugin}")
    db("CREATE PUBLICATION p FOR ALL TABLES")
    other = db.slot(plugin)
    resync(slot, "t")
    assert other.messages(function, options) == []
    assert len(slot.read()) == 3
    db("INSERT INTO t VALUES (3)")
    assert other.messages(function, options) != []


def test_real_rewrites_deliver_no_rows(db, slot):
    for statement in ("VACUUM FULL t", "CLUSTER t USING t_pkey",
                      "CREATE MATERIALIZED VIEW m AS TABLE t", "REFRESH MATERIALIZED VIEW m"):
        db(statement)
    assert slot.events() == []
    db("DROP MATERIALIZED VIEW m; ALTER TABLE t ALTER id TYPE bigint")
    assert [(event["op"], event["cause"]) for event in slot.read()] == [("stale", "rewrite")]


def test_a_table_that_looks_like_the_resync_heap_is_only_a_table(db, slot):
    db("""CREATE TABLE filterdecode.resync_1
              (slot name, kind "char", leaf oid, top oid, payload bytea);
          INSERT INTO filterdecode.resync_1
              VALUES (%s, 't', 0, 0, (SELECT decode(string_agg(substr(hex, i, 2), ''), 'hex')
                  FROM lpad(to_hex('t'::regclass::int), 8, '0') hex, generate_series(7, 1, -2) i));
          ALTER TABLE filterdecode.resync_1 ALTER top TYPE oid USING 1""", slot.name)
    assert [(event["op"], event["table"]) for event in slot.read()] == [
        ("insert", "resync_1"), ("stale", "resync_1")]


@pytest.mark.parametrize("ending", ["commit", "rollback", "savepoint", "cancel", "timeout"])
def test_nothing_is_left_behind(db, slot, ending):
    before = db(CATALOGS)
    writer, caller = db.session(), db.session()
    if ending in ("cancel", "timeout"):
        writer("BEGIN; LOCK t IN ROW EXCLUSIVE MODE")
        caller("SET lock_timeout = %s", 50 if ending == "timeout" else 0)
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(resync, slot, "t", session=caller)
            if ending == "cancel":
                wait_until_waiting(db, caller)
                caller.connection.cancel()
            assert refusal(call.result) == {"cancel": "57014", "timeout": "55P03"}[ending]
        writer("COMMIT")
    else:
        caller("BEGIN; SAVEPOINT s")
        resync(slot, "t", session=caller)
        caller("ROLLBACK TO s; COMMIT" if ending == "savepoint" else ending)

    assert caller("SHOW synchronous_commit") == [("on",)]
    assert db(CATALOGS) == before
    assert unowned_bytes(db) == 0
    assert db("SELECT 1 FROM pg_locks WHERE relation = 't'::regclass") == []
    assert len(slot.read()) == (3 if ending == "commit" else 0)


def test_a_crash_leaves_no_table_no_events_and_no_file_of_the_tables_size():
    with Server() as server:
        db = Session(server.connect())
        db(SETUP + "; INSERT INTO t SELECT i, repeat('x', 1000000) FROM generate_series(3, 36) i")
        db("SELECT pg_create_logical_replication_slot('s', 'filterdecode')")
        before = db(CATALOGS)
        db("BEGIN; SELECT filterdecode.resync('s', 't')")
        server.stop("immediate")
        server.start()

        db = Session(server.connect())
        slot = Slot(db, "s")
        assert db(CATALOGS) == before
        assert unowned_bytes(db) < 17_000_000
        assert slot.events() == []
        assert resync(slot, "t") == 36
        assert len(slot.read(query="SELECT id FROM t")) == 37


def test_the_consumer_as_synchronous_standby(tmp_path):
    with Server() as server, Database(server) as db:
        db(SETUP)
        slot = db.slot()
        db("ALTER SYSTEM SET synchronous_standby_names = 'pg_recvlogical'")
        db("SELECT pg_reload_conf()")
        output = tmp_path / "events"
        command = slot.recvlogical_command({}) + ["-f", output, "-F", "1", "-s", "1"]
        try:
            wait_until(lambda: db.value("SHOW synchronous_standby_names"), "the setting")
            db("SET statement_timeout = '60s'")
            resync(slot, "t")  # returns, though no standby confirms it
            with subprocess.Popen(command) as consumer:
                try:
                    db("INSERT INTO t VALUES (3)")
                    resync(slot, "t")
                    db("INSERT INTO t VALUES (4)")
                    assert output.read_text().count('"resync":true') == 3 + 4
                finally:
                    consumer.kill()
            assert db.take_warnings() == []
        finally:
            db("ALTER SYSTEM RESET synchronous_standby_names")
            db("SELECT pg_reload_conf()")


def test_other_writes_are_told_that_they_commit_locally():
    """The standby never comes, so a commit that waited for it would not return."""
    with Server(synchronous_standby_names="absent", synchronous_commit="local") as server:
        db = Session(server.connect())
        db(SETUP)
        db("SELECT pg_create_logical_replication_slot('s', 'filterdecode')")
        call, write = "SELECT filterdecode.resync('s', 't')", "UPDATE t SET note = 'new'"
        for level, statements, warnings in [
                ("on", [call], 0), ("on", [call, call], 0), ("local", [write, call, write], 0),
                ("on", [write, call], 1), ("on", [call, write], 1),
                ("remote_apply", [call, write, call, write], 1)]:
            db("SET synchronous_commit = %s", level)
            for statement in ["BEGIN", *statements, "COMMIT"]:
                db(statement)
            assert [("synchronous_commit" in warning) for warning in db.take_warnings()
                    ] == [True] * warnings, statements
            assert db.value("SHOW synchronous_commit") == level


def test_synchronous_commit_stays_where_there_is_no_synchronous_standby(db, slot):
    db("BEGIN; INSERT INTO t VALUES (3)")
    resync(slot, "t")
    assert db.value("SHOW synchronous_commit") == "on"
    db("COMMIT")
    assert db.take_warnings() == []


def test_privileges_and_row_security(db, slot):
    role = f"{db.name}_role"
    db(f"CREATE ROLE {role} LOGIN")
    session = db.session(role)
    for complaint, remedy in [
            ("for function", f"GRANT EXECUTE ON FUNCTION filterdecode.resync TO {role}"),
            ("to resync a slot", f"ALTER ROLE {role} REPLICATION"),
            ("for table", f"GRANT SELECT (id) ON t TO {role}"),
            ("for table", f"GRANT SELECT ON t TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY"),
            ("row security", f"ALTER ROLE {role} BYPASSRLS")]:
        with pytest.raises(psycopg2.errors.InsufficientPrivilege, match=complaint):
            resync(slot, "t", session=session)
        db(remedy)
    assert slot.read() == []
    assert resync(slot, "t", session=session) == 2


def test_slots_that_cannot_deliver_it(server, db, slot):
    assert refusal(resync, Slot(db, "missing"), "t") == "42704"
    assert refusal(resync, db.slot("pgoutput"), "t") == "55000"
    db("SELECT pg_create_physical_replication_slot('resync_physical', false, true)")
    assert refusal(resync, Slot(db, "resync_physical"), "t") == "55000"
    with Database(server) as other:
        assert refusal(resync, other.slot().through(db), "t") == "55000"


def test_bad_arguments(db, slot):
    db("CREATE VIEW v AS TABLE t; CREATE UNLOGGED TABLE u (); CREATE TEMP TABLE passing ()")
    for arguments in ("NULL, 't'", "%s, NULL", "%s, VARIADIC NULL", "%s, VARIADIC '{}'"):
        call = f"SELECT filterdecode.resync({arguments})".replace("%s", f"'{slot.name}'")
        assert refusal(db, call) == "22023"
    for table in ("v", "u", "passing", "t_pkey", "pg_class"):
        assert refusal(resync, slot, table) == "42809"
    assert refusal(resync, slot, "4000000000") == "42P01"
    db("BEGIN READ ONLY")
    assert refusal(resync, slot, "t") == "25006"


def test_a_standby_refuses_it_and_replays_the_primarys():
    with Server() as primary:
        db = Session(primary.connect())
        db(SETUP + "; INSERT INTO t SELECT i, repeat('x', 1000000) FROM generate_series(3, 20) i")
        db("SELECT pg_create_logical_replication_slot('s', 'filterdecode')")
        with Server(primary) as standby:
            reader = Session(standby.connect())
            with pytest.raises(psycopg2.errors.ReadOnlySqlTransaction, match="on a standby"):
                resync(Slot(reader, "s"), "t")
            resync(Slot(db, "s"), "t")
            db("DELETE FROM t")
            wait_until(lambda: reader("TABLE t LIMIT 1") == [], "the replay")
            assert reader(CATALOGS) == db(CATALOGS)


def test_a_session_with_an_origin_is_refused(db):
    db("CREATE EXTENSION IF NOT EXISTS filterdecode; CREATE TABLE replicated (id int PRIMARY KEY)")
    db("SELECT pg_replication_origin_create(current_database())")
    slot, session = db.slot(), db.session()
    session("SELECT pg_replication_origin_session_setup(current_database())")
    with refused("55000", "origin"):
        session("SELECT filterdecode.resync(%s, 'replicated')", slot.name)
