"""resync() by a feed, resync_route(), and the warning of foreign keys."""

import pytest
from psycopg2 import errors

from harness.feeds import fed_slot, gist, set_feed
from harness.replica import Replica, canonical
from harness.resync import held_resync, resync
from harness.subscription import create_role
from harness.writers import Writers

ALL = "SELECT filterdecode.resync(%s)"
ROUTE = "SELECT filterdecode.resync_route(%s, %s)"
LOG = """CREATE TABLE log (id int, tenant int, PRIMARY KEY (id, tenant)) PARTITION BY RANGE (id);
         CREATE TABLE log_1 PARTITION OF log FOR VALUES FROM (1) TO (2);
         CREATE TABLE log_2 PARTITION OF log DEFAULT;
         INSERT INTO log VALUES (1, 7), (2, 7), (3, 8);
         CREATE PUBLICATION by_root FOR TABLE log WITH (publish_via_partition_root)"""


@pytest.fixture
def filled(shop):
    shop("""INSERT INTO users VALUES (1, 7, 'a'), (2, 8, 'b');
            INSERT INTO orders VALUES (1, 7, 10), (2, 8, 0)""")
    return shop


def routes(events):
    return [(event["op"], event["table"], event.get("route", "none")) for event in events]


def test_without_tables_it_resyncs_the_feeds(filled):
    filled("CREATE TABLE private (id int)")
    slot = fed_slot(filled, exclude_tables="private", row_filter="tenant = 7",
                    masks="*.* = value; users.email = NULL")
    reader = filled.session()
    reader("BEGIN; LOCK private")
    assert filled.value(ALL, slot.name) == 2
    reader("COMMIT")
    assert gist(slot.read()) == [("truncate", "users"), ("truncate", "orders"),
                                 ("insert", "users", 1, 7, None), ("insert", "orders", 1, 7, 10)]


def test_only_admitted_rows_are_written_to_the_wal(shop):
    shop("INSERT INTO users SELECT n, n % 100, md5(n::text) FROM generate_series(1, 20000) n")
    plain, fed = shop.slot(), fed_slot(shop, row_filter="tenant = 7")

    def wal_bytes(slot):
        shop("VACUUM users")
        start = shop.value("SELECT pg_current_wal_insert_lsn()")
        resync(slot, "users")
        return shop.value("SELECT pg_current_wal_insert_lsn() - %s", start)
    assert wal_bytes(plain) > 5 * wal_bytes(fed)
    assert [event["new"] for event in fed.read()[1:]] == shop.result(
        "SELECT * FROM users WHERE tenant = 7")


def test_a_slot_without_a_feed_still_needs_tables(shop):
    with pytest.raises(errors.InvalidParameterValue, match="at least one table"):
        shop(ALL, shop.slot().name)


def test_it_needs_select_on_each_of_the_feeds_tables(filled):
    slot, role = fed_slot(filled), create_role(filled)
    filled(f"GRANT EXECUTE ON FUNCTION filterdecode.resync TO {role};"
           f"GRANT SELECT ON users TO {role}")
    with pytest.raises(errors.InsufficientPrivilege, match="orders"):
        filled.session(role)(ALL, slot.name)
    with pytest.raises(errors.InsufficientPrivilege, match="resync_route"):
        filled.session(role)(ROUTE, slot.name, "7")


def test_a_row_that_fails_the_filter_is_left_to_the_reader(filled):
    slot = fed_slot(filled, tables="orders", row_filter="100 / total > 0")
    filled(ALL, slot.name)
    assert [event["op"] for event in slot.read(on_error="skip")] == [
        "truncate", "insert", "skipped"]


def test_a_change_and_its_resync_in_one_transaction(filled):
    slot = fed_slot(filled, tables="users", row_filter="tenant = 7")
    filled("BEGIN")
    set_feed(filled, slot.name, tables="users", row_filter="tenant = 8")
    filled(ALL + "; COMMIT", slot.name)
    assert gist(slot.read()) == [("stale", "users"), ("truncate", "users"),
                                 ("insert", "users", 2, 8, "b")]


def test_the_feed_cannot_change_under_a_resync(filled):
    slot = fed_slot(filled, tables="users")
    filled("SET lock_timeout = 1")
    with held_resync(slot, "users", sql=ALL), pytest.raises(errors.LockNotAvailable):
        set_feed(filled, slot.name, tables="orders")


def test_a_view_that_is_replaced_under_a_resync_leaves_the_copy_stale(filled):
    filled("CREATE VIEW v AS SELECT id FROM users WHERE tenant = 7")
    slot = fed_slot(filled, views="v")
    with held_resync(slot, "users", sql=ALL):
        filled("CREATE OR REPLACE VIEW v AS SELECT id FROM users WHERE tenant = 8")
    copy = Replica()
    copy.apply(slot.read())
    assert copy.told == {"public.v"}


def test_partitions_are_resynced_under_whichever_name_the_reader_takes(shop):
    shop(LOG)
    slot = fed_slot(shop, exclude_tables="users, orders", row_filter="tenant = 7")
    shop(ALL, slot.name)
    assert gist(slot.peek()) == [("truncate", "log_1"), ("truncate", "log_2"),
                                 ("insert", "log_1", 1, 7), ("insert", "log_2", 2, 7)]
    assert gist(slot.peek(publications="by_root")) == [
        ("truncate", "log"), ("insert", "log", 1, 7), ("insert", "log", 2, 7)]


def test_a_withheld_partition_leaves_its_tables_copy_stale(shop):
    shop("""CREATE TABLE log (id int NOT NULL, secret int NOT NULL) PARTITION BY RANGE (id);
            CREATE TABLE log_1 PARTITION OF log (PRIMARY KEY (secret)) DEFAULT;
            INSERT INTO log VALUES (1, 1)""")
    slot = fed_slot(shop, tables="log", masks="log.id = value")
    shop(ALL, slot.name)
    assert gist(slot.read()) == [("truncate", "log"), ("stale", "log")]


def test_one_route_is_repaired_and_no_other_gets_an_event(filled):
    filled(LOG)
    slot = fed_slot(filled, tables="users, orders, log", route_by="tenant")
    assert filled.value(ROUTE, slot.name, "07") == 4
    events = slot.peek(route_truncate="on")
    assert sorted(routes(events[:3])) == [
        ("truncate", table, 7) for table in ("log", "orders", "users")]
    assert sorted(routes(events[3:])) == [
        ("insert", table, 7) for table in ("log", "log", "orders", "users")]
    assert all(event["resync"] for event in events)
    assert sorted(routes(slot.peek())) == [
        ("stale", table, 7) for table in ("log", "orders", "users")]


@pytest.mark.parametrize("column, value, route, shown", [
    ("text", "'a\"b'", 'a"b', 'a"b'),
    ("char(4)", "'ab'", "ab", "ab  "),
    ("numeric(5, 2)", "1", "1", 1),
    ("uuid", "md5('')::uuid", "D41D8CD98F00B204E9800998ECF8427E",
     "d41d8cd9-8f00-b204-e980-0998ecf8427e"),
    ("int", "NULL", None, None),
])
def test_a_route_is_read_as_its_columns_type(shop, column, value, route, shown):
    shop(f"""CREATE TABLE t (id int, r {column}); ALTER TABLE t REPLICA IDENTITY FULL;
             INSERT INTO t VALUES (1, {value}), (2, {'NULL' if route else 5})""")
    slot = fed_slot(shop, tables="t", route_by="r")
    shop(ROUTE, slot.name, route)
    assert routes(slot.read(route_truncate="on")) == [
        ("truncate", "t", shown), ("insert", "t", shown)]


def test_a_masked_route_is_given_as_the_consumer_knows_it(filled):
    slot = fed_slot(filled, tables="users", route_by="email",
                    masks="*.* = value; users.email = pseudonym(value)")
    route = filled.value("SELECT filterdecode.pseudonym('b')")
    filled(ROUTE, slot.name, route)
    assert gist(slot.read(route_truncate="on")) == [
        ("truncate", "users"), ("insert", "users", 2, 8, route)]


def test_a_route_needs_a_feed_that_has_routes_of_that_type(shop):
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="has no feed"):
        shop(ROUTE, shop.slot().name, "7")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="has no routes"):
        shop(ROUTE, fed_slot(shop).name, "7")
    with pytest.raises(errors.InvalidTextRepresentation):
        shop(ROUTE, fed_slot(shop, route_by="tenant").name, "seven")


def test_a_route_does_not_end_its_tables_staleness(filled):
    slot = fed_slot(filled, tables="users", route_by="tenant")
    filled("ALTER TABLE users ADD plan int DEFAULT 1")
    stale = "SELECT count(stale_since) FROM filterdecode.stats WHERE slot = %s"
    filled(ROUTE, slot.name, "7")
    slot.read(route_truncate="on")
    assert filled.value(stale, slot.name) == 1
    filled(ALL, slot.name)
    slot.read()
    assert filled.value(stale, slot.name) == 0


def test_repairs_under_writers_leave_each_route_exact(shop):
    shop("""CREATE TABLE t (id int PRIMARY KEY, tenant int, note text);
            ALTER TABLE t REPLICA IDENTITY FULL;
            INSERT INTO t SELECT n, n % 3, 'old' FROM generate_series(0, 2999) n""")
    slot = fed_slot(shop, tables="t", route_by="tenant", row_filter="id % 4 <> 0")
    with Writers(shop, ids=300) as writers:
        for tenant in "01210":
            writers.wait_for_commits(10)
            shop(ROUTE, slot.name, tenant)
        writers.wait_for_commits(10)

    copy, loaded = Replica(), set()
    for event in slot.read(route_truncate="on"):
        if event["op"] == "truncate":
            loaded.add(event["route"])
        if event["route"] in loaded:
            copy.apply([event])
    assert all(route == row["tenant"] for route, row in copy.routed_rows("public.t"))
    assert canonical(copy.rows("public.t")) == canonical(
        shop.result("SELECT * FROM t WHERE id % 4 <> 0"))


def test_a_table_whose_foreign_key_would_stop_a_subscriber_is_named(shop):
    shop(LOG + """; ALTER TABLE log ADD owner int REFERENCES users;
         ALTER TABLE orders ADD owner int REFERENCES users, ADD parent int REFERENCES orders""")
    plain, fed = shop.slot(), fed_slot(shop, exclude_tables="log")
    for call, named in [(lambda: resync(plain, "users"), 'tables "public.log", "public.orders",'),
                        (lambda: shop(ALL, fed.name), 'table "public.log",')]:
        shop.take_warnings()
        call()
        [warning] = shop.take_warnings()
        assert f"the resync omits {named}" in warning
    resync(plain, "orders")
    resync(plain, "users", "orders", "log")
    assert shop.take_warnings() == []
