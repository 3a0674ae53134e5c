"""set_feed(), drop_feed() and the view feeds."""

import random

import psycopg2
import pytest
from psycopg2 import errors

from harness.feeds import fed_slot, gist, set_feed
from harness.server import wait_until
from harness.subscription import create_role


def feeds(db):
    return dict(db("SELECT name, options FROM filterdecode.feeds"))


def test_options_are_stored_as_given_and_replaced_whole(shop):
    odd = "\ufeffemail NOT IN ('a=b', 'NULL', '{\"\\,é')\r\n"
    set_feed(shop, "one", tables="users", row_filter=odd)
    set_feed(shop, "two", query=["TABLE users", "TABLE orders"])
    assert feeds(shop) == {"one": ["tables", "users", "row_filter", odd],
                           "two": ["query", "TABLE users", "query", "TABLE orders"]}
    shop("SELECT filterdecode.set_feed('one'); SELECT filterdecode.drop_feed('two')")
    assert feeds(shop) == {"one": []}


def test_it_is_transactional_and_sees_its_own_migration(shop):
    shop("BEGIN; CREATE TABLE notes (id int PRIMARY KEY)")
    set_feed(shop, "one", tables="notes")
    assert list(feeds(shop)) == ["one"]
    shop("ROLLBACK")
    assert feeds(shop) == {}


def test_long_names_that_differ_only_at_their_end_are_two_feeds(shop):
    a, b = "x" * 62 + "a", "x" * 62 + "b"
    set_feed(shop, a, tables="users")
    set_feed(shop, b, tables="orders")
    assert feeds(shop) == {a: ["tables", "users"], b: ["tables", "orders"]}


def test_a_feed_too_large_for_its_catalog_row_is_read_from_the_wal(shop):
    noise = random.Random(1).randbytes(100_000).hex()
    slot = fed_slot(shop, tables="users", row_filter=f"email <> '{noise}'")
    shop("INSERT INTO users VALUES (1, 7, 'a'), (2, 7, %s)", noise)
    set_feed(shop, slot.name, tables="users", row_filter="false")
    shop("VACUUM pg_foreign_server")
    assert gist(slot.peek()) == [("insert", "users", 1, 7, "a"), ("stale", "users")]
    assert slot.recvlogical().stdout.count(b'"insert"') == 1


@pytest.mark.parametrize("options, error", [
    ({"tables": "userz"}, errors.UndefinedTable),
    ({"exclude-tables": "userz"}, errors.UndefinedTable),
    ({"publications": "nothing"}, errors.UndefinedObject),
    ({"row-filter": "email = ''"}, errors.UndefinedColumn),
    ({"row-filter": "id ="}, errors.SyntaxError),
    ({"masks": "users.mail = NULL"}, errors.UndefinedColumn),
    ({"format": "json"}, errors.InvalidParameterValue),
    ({"on-error": "skip"}, errors.InvalidParameterValue),
    ({"feed": "other"}, errors.InvalidParameterValue),
    ({"tabels": "users"}, errors.InvalidParameterValue),
    ({"tables": ""}, errors.InvalidParameterValue),
])
def test_a_mistake_is_refused_and_leaves_the_feed_as_it_was(shop, options, error):
    set_feed(shop, "one", tables="users")
    with pytest.raises(error):
        set_feed(shop, "one", **options)
    assert feeds(shop) == {"one": ["tables", "users"]}


@pytest.mark.parametrize("name", [None, "", "Upper", "a b", "x" * 64])
def test_a_name_that_no_slot_can_have_is_refused(shop, name):
    with pytest.raises(errors.InvalidName):
        set_feed(shop, name)


def test_the_callers_settings_are_not_part_of_it(shop):
    shop("SET filterdecode.tables = 'missing'")
    slot = fed_slot(shop)
    shop("RESET filterdecode.tables; INSERT INTO orders VALUES (1, 7, 0)")
    assert len(slot.read()) == 1


def test_it_needs_the_right_to_manage_slots_and_no_other(shop):
    manager = create_role(shop)
    set_feed(shop.session(manager), "one", masks="*.* = value; users.email = fake_email(value)")
    shop(f"ALTER ROLE {manager} NOREPLICATION")
    plain = shop.session(manager)
    for call in ("SELECT filterdecode.set_feed('one')", "SELECT filterdecode.drop_feed('one')",
                 'DROP SERVER "filterdecode feed one"',
                 'ALTER SERVER "filterdecode feed one" OPTIONS (SET options \'{}\')',
                 'CREATE SERVER "filterdecode feed two" FOREIGN DATA WRAPPER filterdecode'):
        with pytest.raises(errors.InsufficientPrivilege):
            plain(call)
    plain.connection.close()
    shop(f"DROP ROLE {manager}")
    assert list(feeds(shop)) == ["one"]


def test_two_callers_take_turns(shop):
    first = shop.session()
    first("BEGIN")
    set_feed(first, "one", tables="users")
    waiter = psycopg2.connect(shop.dsn(), async_=True)
    psycopg2.extras.wait_select(waiter)
    cursor = waiter.cursor()
    cursor.execute("SELECT filterdecode.set_feed('one', 'tables', 'orders')")
    wait_until(lambda: shop("SELECT 1 FROM pg_locks WHERE NOT granted"), "the second caller")
    first("COMMIT")
    psycopg2.extras.wait_select(waiter)
    waiter.close()
    assert feeds(shop) == {"one": ["tables", "orders"]}


def test_a_slot_that_would_ignore_it_is_pointed_out(shop):
    set_feed(shop, shop.slot("pgoutput").name)
    assert "ignores feeds" in shop.take_warnings()[0]
    shop("SELECT pg_create_physical_replication_slot('physical', false, true)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        set_feed(shop, "physical")


@pytest.mark.parametrize("drop", [
    "SELECT filterdecode.drop_feed('{}')",
    "DROP EXTENSION filterdecode",
    "SET LOCAL session_replication_role = replica; DROP EXTENSION plpgsql, filterdecode CASCADE",
    "DROP SCHEMA filterdecode CASCADE",
    'DROP SERVER "filterdecode feed {}"',
])
def test_it_can_be_dropped_only_once_its_slot_is_gone(shop, drop):
    slot = fed_slot(shop)
    with pytest.raises(errors.ObjectInUse):
        shop(drop.format(slot.name))
    shop("SELECT pg_drop_replication_slot(%s)", slot.name)
    shop(drop.format(slot.name))
    assert shop("SELECT 1 FROM pg_foreign_server WHERE srvname LIKE 'filterdecode feed%'") == []


def test_dropping_an_unknown_feed_suggests_a_near_one(shop):
    set_feed(shop, "staging")
    with pytest.raises(errors.UndefinedObject, match='Perhaps you meant "staging"'):
        shop("SELECT filterdecode.drop_feed('stagng')")


def test_it_blocks_no_migration(shop):
    fed_slot(shop, query="SELECT id, email FROM users WHERE tenant = 7",
             masks="users.id = value; users.email = fake_email(value)")
    shop("ALTER TABLE users ALTER email TYPE varchar, DROP tenant; DROP TABLE users")
    assert len(feeds(shop)) == 1
