"""For random tables and rules, check() foretells the server and the stream, and its fix works."""

import random

import psycopg2
import pytest

from harness.database import option_pairs, parse_json
from harness.replica import Replica, canonical
from harness.server import MAJOR
from harness.soak import SOAK

EXAMPLES = 25 * SOAK
COLUMNS = ["id", "tenant", "code", "body"]

# Between them these make every kind of move, with the large value left alone.
WRITES = [
    "INSERT INTO t (id, tenant, code, body) SELECT i, i % 2, i, repeat('x', 3000) "
    "FROM generate_series(1, 4) i",
    "UPDATE t SET tenant = 1 - tenant",
    "UPDATE t SET code = code + 11",
    "UPDATE t SET id = id + 11",
    "DELETE FROM t WHERE id > 13",
]


def some(chance, items):
    return [item for item in items if chance.random() < 0.8] or items[:1]


def create_table(db, chance):
    columns = ["id int NOT NULL", "body text"] + [
        f"{name} int {chance.choice(['NOT NULL'] * 3 + [''])}" for name in ("tenant", "code")]
    if chance.random() < 0.15:
        kind = chance.choice(["STORED", "VIRTUAL"]) if MAJOR >= 18 else "STORED"
        columns.append(f"twice int GENERATED ALWAYS AS (id * 2) {kind}")
    leaf = chance.choice(["t", "t", "leaf"])
    db(f"CREATE TABLE {leaf} ({', '.join(columns)})")
    db(f"ALTER TABLE {leaf} ALTER body SET STORAGE EXTERNAL")
    if leaf != "t":
        db(f"CREATE TABLE t ({', '.join(reversed(columns))}) "
           f"PARTITION BY RANGE ({chance.choice(['id', 'tenant'])});"
           "ALTER TABLE t ATTACH PARTITION leaf DEFAULT")
    key = chance.choice(["(id)"] * 4 + ["(id) DEFERRABLE", None])
    if key:
        db(f"ALTER TABLE {leaf} ADD PRIMARY KEY {key}")
    db(f"CREATE UNIQUE INDEX other ON {leaf} "
       f"({chance.choice(['code', 'id, tenant', 'code, tenant', '(id + 1)'])})")
    identity = chance.choice(["DEFAULT", "DEFAULT", "FULL", "NOTHING", "USING INDEX other"])
    try:
        db(f"ALTER TABLE {leaf} REPLICA IDENTITY {identity}")
    except (psycopg2.errors.WrongObjectType, psycopg2.errors.FeatureNotSupported):
        pass


def create_publication(db, chance):
    listed = chance.choice(["", f"({', '.join(some(chance, COLUMNS))})"])
    condition = chance.choice(["", "WHERE (tenant = 1)", "WHERE (id > 0)"])
    publish = chance.choice(["insert", "update", "delete", "insert, update, delete"])
    db(f"CREATE PUBLICATION p FOR TABLE t {listed} {condition} "
       f"WITH (publish = '{publish}', publish_via_partition_root)")


def choose_options(chance):
    output = some(chance, COLUMNS[:3]) + chance.choice(
        [[], [], [], ["body"], ["md5(body)"], ["md5(body || code) AS mixed"]])
    condition = chance.choice(
        ["true", "tenant = 1", "tenant = 1", "id > 2", "code % 2 = 0 AND tenant = 0"])
    options = {"query": f"SELECT {', '.join(output)} FROM t WHERE {condition}"}
    if chance.random() < 0.2:
        options["route_by"] = "tenant"
    return options


def observe(db, slot, options):
    """Makes the writes, and returns what became of them."""
    db("TRUNCATE t")
    db("SELECT pg_replication_slot_advance(%s, pg_current_wal_flush_lsn())", slot.name)
    try:
        for write in WRITES:
            db(write)
    except (psycopg2.errors.InvalidColumnReference, psycopg2.errors.ObjectNotInPrerequisiteState):
        return "blocked", None
    try:
        events = slot.read(**options)
    except psycopg2.Error as error:
        return "lost" if "TOAST" in error.diag.message_primary else "rejected", error
    replica = Replica()
    replica.apply(events)
    assert canonical(replica.rows("public.t")) == canonical(db.result(options["query"]))
    assert canonical(replica.rows("public.t")) == canonical(
        parse_json(line)["new"] for line in db.column(
            "SELECT filterdecode.snapshot(VARIADIC %s::text[])", option_pairs(options)))
    return "ok", None


def foretell(db, options):
    [(status, problem, fix)] = db(
        "SELECT status, problem, fix FROM filterdecode.check(VARIADIC %s::text[])",
        option_pairs(options))
    if status == "error":
        return "blocked" if "application's" in problem else "rejected", fix
    return {"ok": "ok", "warning": "lost"}[status], fix


@pytest.mark.parametrize("seed", range(4))
def test_check_foretells_and_its_fix_works(db, seed):
    db("CREATE EXTENSION filterdecode")
    chance, slot, seen = random.Random(seed), db.slot(), set()
    for example in range(EXAMPLES):
        db("DROP TABLE IF EXISTS t; DROP PUBLICATION IF EXISTS p")
        create_table(db, chance)
        if chance.random() < 0.35:
            create_publication(db, chance)
        options = choose_options(chance)

        forecast, fix = foretell(db, options)
        outcome, error = observe(db, slot, options)
        assert forecast == outcome, (example, options, error)
        seen.add(outcome)
        if error:
            assert (fix or "ALTER TABLE") in error.diag.message_hint
            assert "on-error=skip" in error.diag.message_hint
        if fix:
            db(fix)
            assert foretell(db, options) == ("ok", None), (example, options, fix)
            assert observe(db, slot, options) == ("ok", None), (example, options, fix)
        else:
            assert outcome == "ok" or db("SELECT 1 FROM pg_publication")
    assert {"ok", "rejected"} <= seen
