"""What 1.0.0 has stored opens in the present build. scripts/check-release runs this.

It needs a server that has 1.0.0 installed, and in FILTERDECODE_UPGRADE a shell command that
installs the present build over that.
"""

import os
import subprocess

import pytest

from harness.database import Database, changes, parse_json

pytestmark = pytest.mark.skipif("FILTERDECODE_UPGRADE" not in os.environ,
                                reason="scripts/check-release installs the older release")

STORED = """
CREATE EXTENSION filterdecode;
CREATE TABLE orders (id int PRIMARY KEY, region text, email text, doc text);
ALTER TABLE orders REPLICA IDENTITY FULL, ALTER doc SET STORAGE EXTERNAL;
CREATE TABLE visits (day int, id int, PRIMARY KEY (day, id)) PARTITION BY RANGE (day);
CREATE TABLE visits_rest PARTITION OF visits DEFAULT;
CREATE VIEW us AS SELECT id, md5(email) AS email, doc FROM orders WHERE region = 'US';
CREATE PUBLICATION pub FOR TABLE orders WHERE (region = 'US'), visits
    WITH (publish_via_partition_root);
CREATE ROLE cdc LOGIN REPLICATION;
ALTER ROLE cdc SET filterdecode.query = 'SELECT id FROM orders WHERE region = ''EU''';
GRANT EXECUTE ON FUNCTION filterdecode.resync TO cdc;
CREATE VIEW health AS SELECT relation, status FROM filterdecode.check('views', 'us');
"""
BACKLOG = [
    """INSERT INTO orders SELECT g, CASE g % 2 WHEN 0 THEN 'US' ELSE 'EU' END, g || '@a.test',
                                 repeat('x', g * 30) FROM generate_series(1, 300) g""",
    "INSERT INTO visits VALUES (1, 1), (2, 2)",
    "UPDATE orders SET region = 'US' WHERE id % 7 = 0; DELETE FROM orders WHERE id < 9",
    "SELECT filterdecode.resync('{slot}', 'orders', 'visits')",
    "TRUNCATE visits; SELECT pg_logical_emit_message(true, 'note', 'hello')",
]
READERS = [
    ("postgres", {}),
    ("cdc", {}),
    ("postgres", {"views": "us", "include-position": "on", "include-relations": "on"}),
    ("postgres", {"tables": "orders", "route-by": "region", "skip-unchanged": "on"}),
    ("postgres", {"proto_version": 1, "publication_names": "pub", "messages": "on"}),
    ("postgres", {"format-version": 1}),
    ("postgres", {"format-version": 2, "include-lsn": "on"}),
]
MEMBERS = """
SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
       CASE classid WHEN 'pg_proc'::regclass THEN pg_get_functiondef(objid)
                    WHEN 'pg_class'::regclass THEN pg_get_viewdef(objid) END,
       (SELECT initprivs::text FROM pg_init_privs WHERE (classoid, objoid) = (classid, objid))
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
WHERE deptype = 'e' AND extname = 'filterdecode' ORDER BY 1
"""
VERSION = "SELECT extversion FROM pg_extension WHERE extname = 'filterdecode'"


def everything(db, slot, upto=None):
    """What each reader and function gives, in new connections, which load the library anew."""
    streams = [
        list(map(bytes, slot.through(db.session(user)).messages("peek_binary", options, upto)))
        for user, options in READERS]
    session = db.session()
    return streams, session("TABLE health"), session("SELECT filterdecode.snapshot('views', 'us')")


def test_unread_wal_settings_views_and_the_extension_carry_over(db):
    db(STORED)
    slot = db.slot()
    for sql in BACKLOG:
        db(sql.replace("{slot}", slot.name))
    expected = everything(db, slot)
    assert db.value(VERSION) == "1.0.0"
    assert all(expected[0]) and any(event.get("resync") for event in changes(
        [parse_json(line.decode()) for line in expected[0][0]]))

    subprocess.run(os.environ["FILTERDECODE_UPGRADE"], shell=True, check=True)
    assert db.session().value("LOAD 'filterdecode'; SHOW filterdecode.masks") == ""
    assert everything(db, slot) == expected

    upgraded, end = db.session(), db.value("SELECT pg_current_wal_lsn()")
    upgraded("ALTER EXTENSION filterdecode UPDATE")
    assert db.value(VERSION) != "1.0.0"
    assert everything(db, slot, end) == expected
    # The update itself gives no event, but for an empty transaction in wal2json's formats.
    assert everything(db, slot)[0][:-2] == expected[0][:-2]
    assert db.value("SELECT has_function_privilege('cdc', 'filterdecode.resync(name, regclass[])',"
                    " 'EXECUTE')")

    with Database(db.server) as fresh:
        fresh("CREATE EXTENSION filterdecode")
        assert upgraded(MEMBERS) == fresh(MEMBERS) != []
