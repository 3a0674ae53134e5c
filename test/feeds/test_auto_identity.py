"""Option auto-identity gives a new table what its feeds need, and fails no migration."""

import pytest

from harness.feeds import fed_slot, set_feed
from harness.replica import Replica, canonical
from harness.server import MAJOR
from harness.subscription import create_role

COLUMNS = "id int PRIMARY KEY, tenant int NOT NULL"
PARENT = """CREATE TABLE log (id int, tenant int NOT NULL, PRIMARY KEY (id))
            PARTITION BY RANGE (id)"""


def identity(db, table):
    return db.value("SELECT relreplident FROM pg_class WHERE oid = %s::regclass", table)


@pytest.mark.parametrize("migration, expected", [
    (f"CREATE TABLE t ({COLUMNS})", "f"),
    (f"CREATE TABLE t ({COLUMNS}, UNIQUE (tenant, id))", "i"),
    ("CREATE TABLE t (id int, tenant int, PRIMARY KEY (id, tenant))", "d"),
    ("CREATE TABLE t AS SELECT 0 AS id, 0 AS tenant WITH NO DATA", "f"),
    ("SELECT 0 AS id, 0 AS tenant INTO t WHERE false", "f"),
    ("CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t ADD tenant int", "f"),
    (f"CREATE SCHEMA s CREATE TABLE t ({COLUMNS}); ALTER TABLE s.t SET SCHEMA public", "f"),
    (f"{PARENT}; CREATE TABLE t PARTITION OF log DEFAULT", "f"),
    (f"SET LOCAL session_replication_role = replica; CREATE TABLE t ({COLUMNS})", "f"),
])
def test_a_new_table_can_be_streamed_from_its_first_transaction(shop, migration, expected):
    slot = fed_slot(shop, route_by="tenant", auto_identity="on")
    shop(f"""BEGIN; {migration}; INSERT INTO t VALUES (1, 7); UPDATE t SET tenant = 8;
             DELETE FROM t; COMMIT""")
    assert identity(shop, "t") == expected and shop.take_warnings() == []
    assert [(event["op"], event["route"]) for event in slot.read() if event["op"] != "stale"] == [
        ("insert", 7), ("delete", 7), ("insert", 8), ("delete", 8)]


@pytest.mark.parametrize("rule", [{"route_by": "tenant"}, {"row_filter": "tenant = 7"}])
@pytest.mark.parametrize("table, alteration", [
    ("CREATE TABLE t (id int PRIMARY KEY)", "t ADD note text, ADD tenant int"),
    ("CREATE TABLE t (id int PRIMARY KEY, owner int)", "t RENAME owner TO tenant"),
    ("""CREATE TABLE log (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE t PARTITION OF log DEFAULT""", "log ADD tenant int"),
])
def test_a_table_that_gains_the_column_later_gets_it_then(shop, rule, table, alteration):
    slot = fed_slot(shop, auto_identity="on", **rule)
    shop(table)
    shop(f"ALTER TABLE {alteration}")
    shop("ALTER TABLE IF EXISTS missing ADD tenant int")
    shop("INSERT INTO t (id, tenant) VALUES (1, 7); DELETE FROM t")
    assert identity(shop, "t") == "f"
    assert [event["op"] for event in slot.read() if event["op"] != "stale"] == ["insert", "delete"]


def test_other_tables_are_left_alone(shop):
    shop(f"CREATE TABLE old ({COLUMNS}); CREATE SCHEMA private")
    set_feed(shop, "manual", route_by="tenant")
    assert shop.value("SELECT evtenabled FROM pg_event_trigger WHERE evtname ~ 'identity'") == "D"
    set_feed(shop, "auto", tables="public.*", route_by="tenant", auto_identity="on")
    shop(f"""ALTER TABLE old ADD note text; CREATE TABLE private.t ({COLUMNS});
             CREATE TEMP TABLE scratch ({COLUMNS}); CREATE UNLOGGED TABLE volatile ({COLUMNS});
             CREATE TABLE misfit (id int PRIMARY KEY);
             CREATE TABLE chosen ({COLUMNS}); ALTER TABLE chosen REPLICA IDENTITY DEFAULT""")
    assert {identity(shop, table) for table in (
        "old", "private.t", "scratch", "volatile", "misfit", "chosen")} == {"d"}


def test_an_identity_must_serve_every_feed(shop):
    set_feed(shop, "by_tenant", route_by="tenant", auto_identity="on")
    set_feed(shop, "by_region", route_by="region", auto_identity="on", missing_ok="on")
    shop(f"""CREATE TABLE t ({COLUMNS}, region int NOT NULL, UNIQUE (id, tenant),
                             UNIQUE (id, region), CONSTRAINT wide UNIQUE (id, tenant, region))""")
    assert shop.column("SELECT indexrelid::regclass::text FROM pg_index WHERE indisreplident") == [
        "wide"]


def test_an_older_table_gets_it_when_it_is_attached_by_an_ordinary_role(shop):
    owner = create_role(shop)
    shop(f"GRANT CREATE ON SCHEMA public TO {owner}")
    session = shop.session(owner)
    session(f"{PARENT}; CREATE TABLE old (LIKE log INCLUDING ALL)")
    set_feed(session, "auto", tables="log", route_by="tenant", auto_identity="on")
    shop(f"ALTER ROLE {owner} NOREPLICATION")
    session("ALTER TABLE log ATTACH PARTITION old DEFAULT")
    assert identity(shop, "old") == "f"


def test_it_does_not_break_the_writes_of_a_publication_with_a_column_list(shop):
    shop(PARENT + """; CREATE PUBLICATION p FOR TABLE log (id, tenant)
                       WITH (publish_via_partition_root)""")
    set_feed(shop, "auto", tables="log", route_by="tenant", auto_identity="on")
    shop("CREATE TABLE t PARTITION OF log DEFAULT; UPDATE log SET tenant = 1")
    assert identity(shop, "t") == "d"
    assert 'could not give table "public.t"' in shop.take_warnings()[-1]


def test_a_table_that_cannot_be_altered_now_fails_no_migration(shop):
    shop(PARENT)
    set_feed(shop, "auto", tables="log", route_by="tenant", auto_identity="on")
    shop(f"""CREATE TABLE t ({COLUMNS} REFERENCES users INITIALLY DEFERRED);
             INSERT INTO users VALUES (7, 7); INSERT INTO t VALUES (1, 7);
             ALTER TABLE log ATTACH PARTITION t DEFAULT""")
    assert "pending trigger events" in shop.take_warnings()[-1]


def test_the_partitions_that_pg_partman_makes(shop):
    if not shop("SELECT 1 FROM pg_available_extensions WHERE name = 'pg_partman'"):
        pytest.skip(f"pg_partman is not installed for PostgreSQL {MAJOR}")
    shop(f"CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman; {PARENT}")
    version = shop.value("SELECT extversion FROM pg_extension WHERE extname = 'pg_partman'")
    slot = fed_slot(shop, tables="log", route_by="tenant", auto_identity="on")
    shop("""SELECT partman.create_parent('public.log', 'id', p_type => %s, p_interval => '10',
                                         p_premake => 2)""",
         "native" if version.startswith("4.") else "range")
    for last in range(20, 80, 20):
        shop("INSERT INTO log SELECT n, 7 FROM generate_series(%s - 19, %s) n", last, last)
        shop("CALL partman.run_maintenance_proc()")
        shop("UPDATE log SET tenant = 8 WHERE id % 3 = 0; DELETE FROM log WHERE id % 7 = 0")

    assert shop("TABLE log_default") == []
    assert set(shop.column("SELECT status FROM filterdecode.check('feed', %s)", slot.name)) == {
        "ok"}
    copy = Replica()
    copy.apply(slot.read())
    assert copy.told == set()
    assert canonical(copy.rows("public.log")) == canonical(shop.result("TABLE log"))
