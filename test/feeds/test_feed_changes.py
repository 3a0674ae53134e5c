"""A feed is read as of each change, and what no longer fits it is withheld."""

import pytest
from psycopg2 import errors

from harness.database import Slot
from harness.feeds import fed_slot, gist, set_feed
from harness.live import LiveStream
from harness.protocol import Consumer, Walsender, flush_wal, peek

OPEN = "*.* = value"


def test_each_change_has_the_rules_of_its_time_even_within_a_transaction(shop):
    slot = fed_slot(shop, tables="orders", row_filter="tenant = 7")
    shop("BEGIN; INSERT INTO orders VALUES (1, 7, 0), (2, 8, 0)")
    set_feed(shop, slot.name, tables="orders", row_filter="tenant = 8")
    shop("INSERT INTO orders VALUES (3, 7, 0), (4, 8, 0); SAVEPOINT s")
    set_feed(shop, slot.name)
    shop("ROLLBACK TO s; INSERT INTO orders VALUES (5, 7, 0); COMMIT")
    assert gist(slot.read()) == [
        ("insert", "orders", 1, 7, 0), ("stale", "orders"), ("insert", "orders", 4, 8, 0)]


@pytest.mark.parametrize("before, after, stale", [
    ({"tables": "users"}, {"tables": "users"}, []),
    ({"tables": "users"}, {"query": "TABLE users"}, []),
    ({}, {"masks": OPEN}, []),
    ({"row_filter": "tenant = 7"}, {"row_filter": "tenant=7 -- again"}, []),
    ({"row_filter": "tenant = 7"}, {"row_filter": "tenant = 7", "time_zone": "Asia/Tokyo"}, []),
    ({"tables": "users"}, {"tables": "users, orders"}, ["orders"]),
    ({}, {"exclude_tables": "users"}, ["users"]),
    ({"masks": OPEN}, {"masks": OPEN + "; users.email = NULL"}, ["users"]),
    ({"row_filter": "tenant = 7"}, {"row_filter": "tenant = 8"}, ["orders", "users"]),
    ({"tables": "users"}, {"tables": "users", "route_by": "tenant"}, ["users"]),
    ({"tables": "users"}, {"tables": "users", "actions": "insert"}, ["users"]),
    ({"views": "v"}, {"tables": "orders"}, ["orders", "users"]),
    ({"publications": "p"}, {"tables": "users"}, []),
    ({"query": "SELECT id, to_timestamp(total)::date FROM orders"},
     {"query": "SELECT id, to_timestamp(total)::date FROM orders", "time_zone": "Asia/Tokyo"},
     ["orders"]),
])
def test_a_change_makes_stale_the_tables_whose_result_changes(shop, before, after, stale):
    shop("CREATE VIEW v AS SELECT id FROM users; CREATE PUBLICATION p FOR TABLE users")
    slot = fed_slot(shop, **before)
    set_feed(shop, "another", tables="orders")
    set_feed(shop, slot.name, **after)
    assert sorted(gist(slot.read())) == [("stale", table) for table in stale]


def test_many_versions_in_a_backlog(shop):
    slot = fed_slot(shop, tables="orders", row_filter="false")
    for tenant in range(12):
        set_feed(shop, slot.name, query=f"SELECT id FROM orders WHERE tenant = {tenant}")
        shop("INSERT INTO orders SELECT %s * 100 + n, n FROM generate_series(0, 11) n", tenant)
    assert gist(slot.read()) == [event for tenant in range(12) for event in [
        ("stale", "orders"), ("insert", "orders", tenant * 101)]]


@pytest.mark.parametrize("end, sent", [("COMMIT", ["2"]), ("ROLLBACK", ["1"])])
def test_a_prepared_change_applies_only_once_it_commits(shop, end, sent):
    name = f"{shop.name}_prepared"
    set_feed(shop, name, tables="orders", row_filter="tenant = 7")
    shop("SELECT pg_create_logical_replication_slot(%s, 'filterdecode', false, true)", name)
    shop("BEGIN")
    set_feed(shop, name, tables="orders", row_filter="tenant = 8")
    shop("PREPARE TRANSACTION %s", name)
    shop("INSERT INTO orders VALUES (10, 7), (20, 8)")
    shop(f"{end} PREPARED %s", name)
    shop("INSERT INTO orders VALUES (1, 7), (2, 8)")
    consumer = Consumer(peek(Slot(shop, name), proto_version=3, two_phase="on"))
    assert [str(int(change.rows["N"]["id"])) for change in consumer.changes] == ["10"] + sent


def test_changes_older_than_the_first_feed_are_withheld(shop):
    slot, early = shop.slot(), shop.session()
    shop("INSERT INTO users VALUES (1, 7, 'a'); INSERT INTO orders VALUES (1, 7, 0)")
    early("BEGIN; INSERT INTO users VALUES (2, 7, 'b')")
    set_feed(shop, slot.name, tables="users")
    early("INSERT INTO users VALUES (3, 7, 'c'); COMMIT")
    assert gist(slot.read()) == [("stale", "users"), ("stale", "users"),
                                 ("insert", "users", 3, 7, "c")]


def test_a_connected_reader_comes_under_a_new_feed(shop):
    slot = shop.slot()
    with LiveStream(slot, **{"row-filter": "tenant = 7"}) as stream:
        set_feed(shop, slot.name, tables="users", masks=OPEN + "; users.email = NULL")
        assert sorted(gist(stream.transaction())) == [("stale", "orders"), ("stale", "users")]
        shop("INSERT INTO orders VALUES (1, 7); INSERT INTO users VALUES (1, 7, 'a'), (2, 8, '')")
        assert gist(stream.transaction()) == [("insert", "users", 1, 7, None)]


@pytest.mark.parametrize("options", [{"masks": OPEN}, {"feed": "lent"}])
def test_a_connected_reader_with_rules_of_its_own_is_stopped_by_one(shop, options):
    set_feed(shop, "lent")
    slot = shop.slot()
    with LiveStream(slot, **options) as stream:
        set_feed(shop, slot.name)
        with pytest.raises(errors.InvalidParameterValue, match="with feed"):
            stream.transaction()


def test_a_reader_of_transactions_in_progress_must_reconnect_for_an_exclusion(shop):
    slot = shop.slot()
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="Connect again"):
        with Walsender(slot, proto_version=2, streaming="on") as stream:
            set_feed(shop, slot.name, exclude_tables="users")
            shop("INSERT INTO users VALUES (1, 7, 'a'); INSERT INTO orders VALUES (1, 7, 0)")
            stream.read_up_to(flush_wal(shop))
    slot.wait_until_idle()
    with Walsender(slot, proto_version=2, streaming="on") as stream:
        stream.read_up_to(flush_wal(shop))
        assert [change.relation.name for change in Consumer(stream.messages).changes] == [
            "public.orders"]


@pytest.mark.parametrize("misfit, table", [
    ("ALTER TABLE users DROP tenant", "users"),
    ("ALTER TABLE users ALTER tenant TYPE text", "users"),
    ("CREATE TABLE notes (id int PRIMARY KEY, tenant_id int)", "notes"),
])
def test_a_table_that_no_longer_fits_is_withheld_while_others_go_on(shop, misfit, table):
    slot = fed_slot(shop, row_filter="tenant = 7")
    shop(misfit)
    for number, told in enumerate([[("stale", table)], []]):
        shop(f"""INSERT INTO {table} VALUES ({number}, '7'); DELETE FROM {table}; TRUNCATE {table};
                 INSERT INTO orders VALUES ({number}, 7, 0)""")
        assert gist(slot.read()) == told + [("insert", "orders", number, 7, 0)]
        assert any(f'"public.{table}" is withheld' in text for text in shop.take_warnings())
    assert shop.column("SELECT relation FROM filterdecode.check('feed', %s) WHERE status = 'error'",
                       slot.name) == [f"public.{table}"]
    assert len(shop("SELECT filterdecode.snapshot('feed', %s)", slot.name)) == 2


@pytest.mark.parametrize("feed, drop", [
    ({"tables": "users, orders"}, "DROP TABLE users CASCADE"),
    ({"query": "TABLE users; TABLE orders"}, "DROP TABLE users CASCADE"),
    ({"masks": OPEN + "; users.email = NULL"}, "DROP TABLE users CASCADE"),
    ({"views": "of_users, of_orders"}, "DROP VIEW of_users"),
    ({"publications": "of_users, of_orders"}, "DROP PUBLICATION of_users"),
])
def test_a_name_that_has_gone_stops_no_reader(shop, feed, drop):
    for table in "users", "orders":
        shop(f"""CREATE VIEW of_{table} AS TABLE {table};
                 CREATE PUBLICATION of_{table} FOR TABLE {table}""")
    slot = fed_slot(shop, **feed)
    shop(f"INSERT INTO users VALUES (1, 7); {drop}; INSERT INTO orders VALUES (1, 7, 0)")
    assert gist(slot.read()) == [
        ("insert", "users", 1, 7, None), ("stale", "users"), ("insert", "orders", 1, 7, 0)]


def test_a_version_that_the_format_cannot_carry_can_be_put_right(shop):
    slot = fed_slot(shop, tables="orders")
    set_feed(shop, slot.name, tables="orders", route_by="tenant")
    shop("INSERT INTO orders VALUES (1, 7, 111)")
    set_feed(shop, slot.name, tables="orders")
    shop("INSERT INTO orders VALUES (2, 7, 222)")
    output = "".join(slot.messages("get", {"format": "wal2json"}))
    assert "222" in output and "111" not in output
    assert sum("is stale" in text for text in shop.take_warnings()) == 2


def test_a_reader_of_a_dropped_feed_is_stopped_until_it_is_set_again(shop):
    set_feed(shop, "lent", tables="orders")
    slot = shop.slot()
    with LiveStream(slot, feed="lent") as stream:
        shop("SELECT filterdecode.drop_feed('lent')")
        shop("INSERT INTO orders VALUES (1, 7, 0)")
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="has been dropped"):
            stream.transaction()
    set_feed(shop, "lent", tables="orders")
    shop("INSERT INTO orders VALUES (2, 7, 0)")
    assert gist(slot.read(feed="lent")) == [
        ("stale", "orders"), ("stale", "orders"), ("insert", "orders", 2, 7, 0)]


def test_a_later_slot_of_a_dropped_feeds_name_has_none(shop):
    name = fed_slot(shop, tables="orders").name
    shop("SELECT pg_drop_replication_slot(%s), filterdecode.drop_feed(%s)", name, name)
    shop("SELECT pg_create_logical_replication_slot(%s, 'filterdecode')", name)
    shop("INSERT INTO users VALUES (1, 7, 'a')")
    assert gist(Slot(shop, name).read()) == [("insert", "users", 1, 7, "a")]
