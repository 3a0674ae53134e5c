"""One role gets filterdecode under the name pgoutput or wal2json."""

import json
import subprocess
from pathlib import Path

import psycopg2
import pytest

from harness.database import Database, Slot
from harness.protocol import Consumer, peek
from harness.server import MAJOR, Server
from harness.subscription import SUBSCRIBER_SETTINGS, Subscription, create_role

FOLDER = "$libdir/filterdecode-stand-in"
PGOUTPUT = {"proto_version": 1, "publication_names": "everything"}
WRITES = """
INSERT INTO people VALUES (1, 'ann@example.com', 'secret'), (11, 'bob@example.com', 'secret');
UPDATE people SET id = 2 WHERE id = 1;
"""


@pytest.fixture
def role(db):
    db("CREATE TABLE people (id int PRIMARY KEY, email text, note text);"
       "CREATE VIEW masked AS SELECT id, left(email, 1) || '***' AS email FROM people "
       "WHERE id < 10; CREATE PUBLICATION everything FOR ALL TABLES")
    return create_role(db, dynamic_library_path=FOLDER, filterdecode__views="masked")


def slot_of(db, role, plugin):
    session = db.session(role)
    slot = Slot(db, f"{role}_{plugin}", session)
    session("SELECT pg_create_logical_replication_slot(%s, %s)", slot.name, plugin)
    return slot


def emails(slot):
    return [change.rows["N"]["email"] for change in Consumer(peek(slot, **PGOUTPUT)).changes]


def test_other_roles_keep_the_original(db, role):
    slot = slot_of(db, role, "pgoutput")
    db(WRITES)
    other = db.session(create_role(db, "other", filterdecode__views="masked"))
    assert emails(slot) == [b"a***", b"a***"]
    assert emails(slot.through(other)) == [b"ann@example.com", b"bob@example.com",
                                           b"ann@example.com"]


def test_format_option_tells_them_apart(db, role):
    slot = slot_of(db, role, "pgoutput")
    assert peek(slot, format="pgoutput") == []
    with pytest.raises(psycopg2.Error, match="unrecognized pgoutput option: format"):
        peek(slot.through(db), format="pgoutput")


def test_role_cannot_undo_it(db, role):
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        db.session(role)("SET dynamic_library_path = '$libdir'")


def test_missing_folder_is_an_error(db, role):
    lost = create_role(db, "lost", dynamic_library_path=f"{FOLDER}-gone")
    with pytest.raises(psycopg2.errors.UndefinedFile):
        slot_of(db, lost, "pgoutput")


def test_other_libraries(db, role):
    """From 18 they too are looked for in the path, which then needs $libdir at its end."""
    db("CREATE EXTENSION citext; ALTER TABLE people ADD nick citext DEFAULT 'Ann';"
       "ALTER TABLE people REPLICA IDENTITY FULL;"
       "CREATE VIEW nicks AS SELECT id, nick FROM people WHERE nick = 'ann'")
    path = f"{FOLDER}:$libdir" if MAJOR >= 18 else FOLDER
    user = create_role(db, "nick", dynamic_library_path=path, filterdecode__views="nicks")
    slot = slot_of(db, user, "pgoutput")
    db(WRITES)
    assert Consumer(peek(slot, **PGOUTPUT)).changes[0].rows == {"N": {"id": b"1", "nick": b"Ann"}}
    if MAJOR >= 18:
        with pytest.raises(psycopg2.errors.UndefinedFile):
            peek(slot.through(db.session(role)), views="nicks", **PGOUTPUT)


@pytest.mark.parametrize("plugin", ["pgoutput", "wal2json"])
def test_resync_goes_by_the_callers_path(db, role, plugin):
    db(f"CREATE EXTENSION filterdecode; {WRITES}")
    slot = slot_of(db, role, plugin)

    def resync(path):
        caller = db.session()
        caller("SET dynamic_library_path = %s", path)
        return caller.value("SELECT filterdecode.resync(%s, 'people')", slot.name)

    for path in ["$libdir"] + [f"$libdir:{FOLDER}"] * (plugin == "pgoutput"):
        with pytest.raises(psycopg2.Error, match="is not a filterdecode slot"):
            resync(path)
    assert resync(FOLDER) == 2
    if plugin == "pgoutput":
        assert [(change.kind, change.rows) for change in Consumer(peek(slot, **PGOUTPUT)).changes
                ] == [("T", {}), ("I", {"N": {"id": b"2", "email": b"a***"}})]
    else:
        assert [event["action"] for event in slot.events(**{"format-version": 2})] == list("BTIC")


def test_subscription_that_makes_its_own_slot(db, role):
    with Server(**SUBSCRIBER_SETTINGS) as subscriber, Database(subscriber) as target:
        target("CREATE TABLE people (id int PRIMARY KEY, email text, note text)")
        db(f"GRANT SELECT ON people TO {role}")  # for the initial copy, of no rows
        with Subscription(db, target, role, "everything") as subscription:
            subscription.catch_up()
            db(WRITES)
            subscription.catch_up()
            assert db.column("SELECT DISTINCT plugin FROM pg_replication_slots "
                             "WHERE database = current_database()") == ["pgoutput"]
        assert target("TABLE people") == [(2, "a***", None)]


def read_with_npm_client(db, role, plugin):
    slot = slot_of(db, role, plugin)
    db(WRITES)
    output = subprocess.check_output(
        ["node", Path(__file__).with_name("read_with_npm_client.js"), db.server.folder,
         str(db.server.port), db.name, role, slot.name, plugin], text=True, timeout=120)
    assert "example.com" not in output and "secret" not in output and "note" not in output
    return [json.loads(line) for line in output.splitlines()]


def test_npm_client_reads_pgoutput(db, role):
    messages = read_with_npm_client(db, role, "pgoutput")
    assert [(message["tag"], message.get("key"), message.get("new")) for message in messages] == [
        ("begin", None, None),
        ("relation", None, None),
        ("insert", None, {"id": 1, "email": "a***"}),
        ("update", {"id": 1}, {"id": 2, "email": "a***"}),
        ("commit", None, None)]


def test_npm_client_reads_wal2json(db, role):
    changes = read_with_npm_client(db, role, "wal2json")[-1]["change"]
    assert [(change["kind"], change["columnnames"], change["columnvalues"]) for change in changes
            ] == [("insert", ["id", "email"], [1, "a***"]),
                  ("update", ["id", "email"], [2, "a***"])]
    assert changes[1]["oldkeys"]["keyvalues"] == [1]
