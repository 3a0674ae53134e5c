"""The same WAL, read through wal2json itself and through us, gives the same bytes."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from harness.server import BINDIR, MAJOR
from harness.soak import SOAK
from harness.wal2json_workload import SETTINGS, Workload, random_options

LIBDIR = Path(subprocess.check_output([BINDIR / "pg_config", "--pkglibdir"], text=True).strip())

pytestmark = pytest.mark.skipif(not (LIBDIR / "wal2json.so").exists(),
                                reason=f"wal2json is not installed for PostgreSQL {MAJOR}")

# Before 2.6, format 1 can put a comma before a message that is outside any transaction.
STRAY_COMMA = re.compile(rb'^(\{\s*"change": ?\[\s*),(?=\{\s*"kind": ?"message")')
STALE = re.compile(r'WARNING:  the copy of table "(.*?)" is stale', re.DOTALL)


@pytest.fixture
def origins(db):
    db("SELECT pg_replication_origin_create('one'), pg_replication_origin_create('two')")
    yield
    db("SELECT pg_replication_origin_drop('one'), pg_replication_origin_drop('two')")


def peek(reader, slot, options):
    """Each message's position, transaction and bytes, and the number of warnings.

    Those that a copy is stale are ours alone, and are left for the caller to take.
    """
    rows = reader("SELECT lsn, xid, data FROM pg_logical_slot_peek_binary_changes"
                  "(%s, NULL, NULL, VARIADIC %s::text[])",
                  slot.name, [text for option in options for text in option])
    warnings = reader.take_warnings()
    stale = [warning for warning in warnings if STALE.match(warning)]
    reader.connection.notices += stale
    return [(lsn, xid, bytes(data)) for lsn, xid, data in rows], len(warnings) - len(stale)


@pytest.mark.parametrize("seed", range(4 * SOAK))
def test_random_workload_and_options(db, origins, seed):
    rng = random.Random(seed)
    workload = Workload(db, rng)
    theirs, ours = db.slot("wal2json"), db.slot(two_phase=seed % 2 == 1)
    workload.run(40)
    reader = db.session()
    reader("SET logical_decoding_work_mem = '64kB'")

    compared = 0
    for version in "12" * 10:
        options = [("format-version", version)] + random_options(rng)
        if version == "1" and "include-pk" in dict(options):
            options.append(("filter-tables", "keyed.*"))  # they have no "pk" before 2.6
        settings = {name: rng.choice(values) for name, values in SETTINGS.items()}
        for setting in settings.items():
            reader("SELECT set_config(%s, %s, false)", *setting)

        expected, expected_warnings = peek(reader, theirs, options)
        actual, warnings = peek(reader, ours, options)
        for message, (lsn, xid, data) in zip(actual, expected):
            assert message == (lsn, xid, STRAY_COMMA.sub(rb"\1", data)), (options, settings)
        assert (len(actual), warnings) == (len(expected), expected_warnings), options
        reader.take_warnings()
        compared += len(actual)
    assert compared > 1000


@pytest.mark.parametrize("options", [
    {"format-version": 1}, {"format-version": 1, "pretty-print": 1, "write-in-chunks": 1},
    {"format-version": 2}, {"format-version": 2, "include-transaction": 0, "include-lsn": 1}])
def test_pg_recvlogical_writes_the_same_file(db, options):
    db("CREATE TABLE t (id int PRIMARY KEY, note text)")
    theirs, ours = db.slot("wal2json"), db.slot()
    db("INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 2000) n")
    db("CREATE TABLE unused ()")
    db("SELECT pg_logical_emit_message(false, 'p', 'between')")
    db("DELETE FROM t WHERE id = 1")
    expected = theirs.recvlogical(**options).stdout
    assert expected.count(b"note") == 2000
    assert ours.recvlogical(**options).stdout == expected


def test_renaming_what_a_description_mentions(db):
    db("CREATE TYPE mood AS ENUM ('sad'); CREATE SEQUENCE tickets; CREATE SCHEMA s;"
       "CREATE DOMAIN inner_d AS int; CREATE DOMAIN outer_d AS inner_d;"
       "CREATE FUNCTION one() RETURNS int LANGUAGE sql RETURN 1;"
       "CREATE TABLE t (a mood[], b outer_d, c bigint DEFAULT nextval('tickets') + one())")
    theirs, ours = db.slot("wal2json"), db.slot()
    for change in ["SELECT", "ALTER TYPE mood RENAME TO temper", "ALTER TYPE temper SET SCHEMA s",
                   "ALTER SCHEMA s RENAME TO z", "ALTER DOMAIN inner_d RENAME TO core",
                   "ALTER SEQUENCE tickets RENAME TO stubs", "ALTER FUNCTION one RENAME TO uno",
                   "ALTER TABLE t ADD PRIMARY KEY (c)", "ALTER TABLE t RENAME TO u"]:
        db(f"INSERT INTO t DEFAULT VALUES; {change}")
    db("INSERT INTO u DEFAULT VALUES")
    options = [("format-version", "2"), ("include-default", "1"), ("include-pk", "1"),
               ("include-domain-data-type", "1")]
    assert peek(db, ours, options) == peek(db, theirs, options)
    assert [STALE.match(warning)[1] for warning in db.take_warnings()] == ["public.t", "public.u"]
