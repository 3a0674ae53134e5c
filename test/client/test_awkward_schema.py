"""The whole life of a copy, on a schema as awkward as a real one."""

import os
import random
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import awkward
from harness.awkward import Application
from harness.database import Database
from harness.program import Copy, contents, ordinary_roles
from harness.server import Server
from harness.soak import amount

LOGIC = "SELECT count(*) FROM pg_trigger"


def write_everything(db, seed):
    rng = random.Random(seed)
    for write in awkward.WRITES * 3:
        awkward.try_one(db, [write], rng)


def test_rows_and_schema_arrive_and_no_logic_fires(copy):
    copy.source(awkward.SCHEMA)

    assert copy.once() == "filterdecode: loaded 1004 rows into 102 tables\n"
    copy.assert_equal()
    copy.assert_same_schema()

    # Without a repair, which would hide a change that was applied wrongly.
    write_everything(copy.source, 1)
    assert copy.once() == ""
    copy.assert_equal()


def test_an_ordinary_role_gets_triggers_and_foreign_keys_at_the_end(copy):
    copy.source(awkward.SCHEMA)
    copy = ordinary_roles(copy.source, copy.target)

    assert 'triggers and foreign keys until "finish"' in copy.once()
    assert copy.target.value(LOGIC) == 0
    write_everything(copy.source, 2)
    assert "repair" not in copy.once()
    copy.assert_equal()

    copy.run("finish")
    copy.assert_equal()
    copy.assert_same_schema()
    for db in copy.source, copy.target:
        db("INSERT INTO people (email) VALUES ('after@example.com')")
    assert copy.target("SELECT max(id), max(badge) FROM people") == copy.source(
        "SELECT max(id), max(badge) FROM people")


@pytest.mark.parametrize("seed", range(amount(1, 10)))
def test_writers_migrations_and_kills(copy, seed):
    rng = random.Random(seed)
    copy.source(awkward.SCHEMA)

    with Application(copy.source, seed):
        copy.once()
    with Application(copy.source, seed + 100, migrating=0.2) as application:
        for _ in range(amount(4, 30)):
            with copy.start() as follower:
                application.wait_for_commits(rng.randrange(20, 300))
                follower.kill()
    copy.once()

    copy.assert_equal()
    copy.run("finish")
    copy.assert_same_schema()


@pytest.mark.skipif("PG_SUBSCRIBER_BINDIR" not in os.environ, reason="needs another major")
def test_to_another_major_and_back(db):
    bindir = Path(os.environ["PG_SUBSCRIBER_BINDIR"])
    db(awkward.SCHEMA)

    with ExitStack() as stack:
        there = stack.enter_context(Database(stack.enter_context(Server(bindir=bindir))))
        back = stack.enter_context(Database(db.server))
        for seed, copy in enumerate([Copy(db, there), Copy(there, back)]):
            assert "left out" not in copy.once()
            with copy.follow(), Application(copy.source, seed, migrating=0.1) as application:
                application.wait_for_commits(200)
            assert "differs" not in copy.run("finish").stdout
            assert contents(copy.target) == contents(copy.source)
