"""What a feed's reader gets, and what it may ask for."""

import pytest
from psycopg2 import errors

from harness.database import parse_json
from harness.feeds import fed_slot, gist, set_feed
from harness.protocol import peek
from harness.subscription import create_role

MASKS = "*.id = value; *.tenant = value; orders.* = value; users.email = fake_email(value)"
ROWS = """INSERT INTO users VALUES (1, 7, 'SECRET1'), (2, 7, 'SECRET2'), (3, 8, 'SECRET3');
          INSERT INTO orders VALUES (1, 7, 10), (2, 8, 20)"""


def ids(events):
    return [(event["table"], event["new"]["id"]) for event in events]


@pytest.fixture
def slot(shop):
    slot = fed_slot(shop, masks=MASKS, row_filter="tenant = 7")
    shop(ROWS)
    return slot


def test_any_role_gets_the_rules_without_options_or_privileges(shop, slot):
    role = create_role(shop)
    expected = (shop.result("SELECT id, tenant, filterdecode.fake_email(email) AS email"
                            " FROM users WHERE tenant = 7")
                + shop.result("SELECT * FROM orders WHERE tenant = 7"))
    assert [event["new"] for event in slot.through(shop.session(role)).peek()] == expected
    lines = slot.recvlogical(role).stdout.decode().splitlines()
    assert [event["new"] for event in map(parse_json, lines) if "new" in event] == expected


def test_every_format_gets_them(shop, slot):
    fake = shop.value("SELECT filterdecode.fake_email('SECRET1')")
    outputs = [b"".join(data for *_, data in peek(slot, proto_version=1)).decode(errors="ignore"),
               "".join(slot.messages("peek", {"format": "wal2json"}))]
    assert [("SECRET" in text, fake in text) for text in outputs] == [(False, True)] * 2


@pytest.mark.parametrize("options, expected", [
    ({"tables": "users"}, [("users", 1), ("users", 2)]),
    ({"exclude-tables": "users"}, [("orders", 1)]),
    ({"actions": "delete"}, []),
    ({"row-filter": "id > 1"}, [("users", 2)]),
    ({"row-filter": "true OR tenant = 8"}, [("users", 1), ("users", 2), ("orders", 1)]),
    ({"row-filter": "1 / (tenant - 8) < 0"}, [("users", 1), ("users", 2), ("orders", 1)]),
])
def test_a_reader_can_narrow(slot, options, expected):
    assert ids(slot.read(**options)) == expected


def test_a_reader_cannot_widen(shop):
    slot = fed_slot(shop, tables="users", actions="insert")
    shop(ROWS + "; DELETE FROM users")
    assert {(event["op"], event["table"]) for event in slot.read(
        tables="users, orders", actions="insert, delete")} == {("insert", "users")}


def test_the_publications_of_both_apply(shop):
    shop("""CREATE PUBLICATION fed FOR TABLE users (id, tenant) WHERE (tenant = 7), orders
                WITH (publish = insert);
            CREATE PUBLICATION own FOR TABLE users (id, email) WHERE (id > 1)
                WITH (publish = insert)""")
    slot = fed_slot(shop, publications="fed")
    shop(ROWS + "; ALTER PUBLICATION own SET TABLE orders; INSERT INTO orders VALUES (3, 7, 0)")
    assert gist(slot.read(publications="own")) == [
        ("insert", "users", 2), ("stale", "users"), ("stale", "orders"),
        ("insert", "orders", 3, 7, 0)]


def test_the_readers_publication_names_a_partition(shop):
    shop("""CREATE TABLE log (id int PRIMARY KEY) PARTITION BY RANGE (id);
            CREATE TABLE log_1 PARTITION OF log DEFAULT;
            CREATE PUBLICATION by_leaf FOR TABLE log;
            CREATE PUBLICATION by_root FOR TABLE log WITH (publish_via_partition_root)""")
    slot = fed_slot(shop, tables="log", row_filter="id > 1")
    shop("INSERT INTO log VALUES (1), (2)")
    assert ids(slot.peek()) == ids(slot.peek(publications="by_root")) == [("log", 2)]
    assert ids(slot.peek(publications="by_leaf")) == [("log_1", 2)]


@pytest.mark.parametrize("name, value", [
    ("masks", "*.* = value"), ("query", "TABLE users"), ("views", "v"), ("route-by", "email"),
    ("time-zone", "UTC"), ("upsert", "on")])
def test_what_only_a_feed_sets_is_refused_as_option_and_as_setting(shop, slot, name, value):
    with pytest.raises(errors.InvalidParameterValue, match=f'"{name}" cannot be combined'):
        slot.read(**{name: value})
    shop(f"SET filterdecode.{name.replace('-', '_')} = %s", value)
    with pytest.raises(errors.InvalidParameterValue, match=f'"{name}" cannot be combined'):
        slot.read()


@pytest.mark.parametrize("feed", [
    {"masks": MASKS, "tables": "users"},
    {"query": "SELECT id, tenant, length(email) AS email FROM users"}])
def test_a_reader_cannot_filter_by_what_it_is_not_sent(shop, feed):
    slot = fed_slot(shop, **feed)
    with pytest.raises(errors.InsufficientPrivilege, match='cannot filter by column "email"'):
        slot.read(row_filter="id > 0 AND email LIKE 'S%'")


def test_a_privilege_that_only_this_reader_lacks_is_an_error_and_withholds_nothing(shop):
    slot = fed_slot(shop, query="SELECT id, fake_email(email) FROM users")
    shop(ROWS)
    with pytest.raises(errors.InsufficientPrivilege, match="fake_email"):
        slot.through(shop.session(create_role(shop))).read()
    assert len(slot.read()) == 3


def test_a_format_that_cannot_carry_the_feed_is_refused(shop):
    slot = fed_slot(shop, route_by="tenant")
    with pytest.raises(errors.FeatureNotSupported, match=f'(?s)route-by.*feed "{slot.name}"'):
        slot.read(format="wal2json")


def test_routes_upserts_and_time_zone_come_from_the_feed(shop):
    shop("CREATE TABLE visits (id int PRIMARY KEY, at timestamptz)")
    slot = fed_slot(shop, query="SELECT id FROM visits WHERE at::date = '2026-01-02'",
                    route_by="id", upsert="on", time_zone="Asia/Tokyo")
    shop("INSERT INTO visits VALUES (1, NULL); UPDATE visits SET at = '2026-01-01 20:00Z'")
    assert [(event["op"], event["route"]) for event in slot.read()] == [("upsert", 1)]


def test_option_feed_lends_the_rules(shop):
    set_feed(shop, "lent", masks=MASKS, row_filter="tenant = 7")
    borrower = shop.slot()
    shop(ROWS)
    streamed = [event["new"] for event in borrower.read(feed="lent", tables="users")]
    assert len(streamed) == 2 and "SECRET" not in str(streamed)
    for call in ("snapshot('feed', 'lent', 'tables', 'users')",
                 "snapshot_leaf('{feed,lent}', 'users')"):
        assert [parse_json(line)["new"]
                for line in shop.column(f"SELECT filterdecode.{call}")] == streamed
    for function in "check", "describe":
        assert shop.column(f"SELECT row_filter FROM filterdecode.{function}('feed', 'lent')"
                           ) == ["(tenant = 7)"] * 2


def test_option_feed_neither_replaces_a_slots_own_nor_names_nothing(shop, slot):
    set_feed(shop, "everything")
    with pytest.raises(errors.InvalidParameterValue, match="has a feed of its own"):
        slot.read(feed="everything")
    assert len(slot.read(feed=slot.name)) == 3
    with pytest.raises(errors.UndefinedObject):
        shop.slot().read(feed="nothing")
    with pytest.raises(errors.UndefinedObject):
        shop("SELECT filterdecode.snapshot('feed', 'nothing')")
