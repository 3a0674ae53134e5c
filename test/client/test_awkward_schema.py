"""The whole life of a copy, on a schema as awkward as a real one."""

import os
import random
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import awkward
from harness.awkward import Application
from harness.database import Database
from harness.program import TABLES, Copy, contents, ordinary_roles, rows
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
    if seed % 2 == 0:
        copy = ordinary_roles(copy.source, copy.target)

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


@pytest.mark.parametrize("seed", range(amount(1, 10)))
def test_masks_under_writers_and_migrations(copy, seed):
    copy.source(awkward.SCHEMA)
    rule = {"exclude_tables": "link_40",
            "masks": "*.* = value; people.name = md5(value); people.bio = NULL; *.note = 'x'"}
    expected = {
        "public.people": "SELECT id, team_id, boss_id, email, initial, badge, md5(name), home,"
                         " mood, NULL FROM people",
        "public.paths": "SELECT path, feeling, 'x' FROM paths"}

    assert copy.once(**rule).count("the masks fail open") == 1
    with copy.follow(), Application(copy.source, seed, migrating=0.2) as application:
        application.wait_for_commits(amount(300, 3000))
    copy.once()

    assert contents(copy.target) == {
        table: rows(copy.source, expected.get(table, f"TABLE {table}"))
        for table in copy.source.column(TABLES) if table != "public.link_40"}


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
