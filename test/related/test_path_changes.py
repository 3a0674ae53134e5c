"""Whatever DDL changes a table's path, the stream says so. A fresh snapshot tells if it has."""

import json

import pytest

from harness.database import option_pairs
from harness.routes import ROUTED, routed
from harness.server import MAJOR

SCHEMA = """
ALTER TABLE tenants ADD code int CONSTRAINT codes UNIQUE, REPLICA IDENTITY FULL;
UPDATE tenants SET code = -id;
CREATE TABLE notes (id int PRIMARY KEY, code int);
CREATE TABLE transfers (id int PRIMARY KEY, payer int NOT NULL CONSTRAINT payer REFERENCES orders,
                        payee int CONSTRAINT payee REFERENCES orders, tenant int);
ALTER TABLE transfers ADD CONSTRAINT direct FOREIGN KEY (tenant) REFERENCES tenants NOT VALID;
CREATE TABLE parts (id int, ord int REFERENCES orders, tenant int) PARTITION BY LIST (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE loose (id int, ord int, tenant int);
CREATE TABLE heir (id int, plan text NOT NULL, code int);
CREATE TABLE chosen (id int PRIMARY KEY, ord int CONSTRAINT choice REFERENCES orders,
                     tenant int REFERENCES tenants);
CREATE SCHEMA shared;
INSERT INTO notes VALUES (1, -1); INSERT INTO transfers VALUES (1, 10, 20, 3);
INSERT INTO parts VALUES (1, 10, 2); INSERT INTO loose VALUES (2, 20, 3);
INSERT INTO heir VALUES (4, 'free'); INSERT INTO chosen VALUES (1, 10, 2);
UPDATE tenants SET plan = 'pro' WHERE id = 3
"""
OPTIONS = {**ROUTED, "via": "notes.code -> tenants.code, choice", "shared_tables": "shared.*",
           "missing_ok": "on"}
CHANGES = [
    "ALTER TABLE transfers ALTER payer DROP NOT NULL, ALTER payee SET NOT NULL",
    "ALTER TABLE transfers DROP CONSTRAINT payer",
    "ALTER TABLE transfers VALIDATE CONSTRAINT direct",
    "ALTER TABLE transfers DROP payer",
    "ALTER TABLE tenants DROP CONSTRAINT codes",
    "ALTER TABLE tenants DROP CONSTRAINT codes, ADD UNIQUE (code) DEFERRABLE",
    "ALTER TABLE orders DROP CONSTRAINT orders_pkey CASCADE",
    "ALTER TABLE orders SET SCHEMA shared",
    "ALTER TABLE part1 ADD FOREIGN KEY (tenant) REFERENCES tenants",
    "ALTER TABLE parts ADD FOREIGN KEY (tenant) REFERENCES tenants",
    "ALTER TABLE parts ATTACH PARTITION loose FOR VALUES IN (2)",
    "ALTER TABLE heir ALTER id SET NOT NULL, INHERIT tenants",
    "ALTER TABLE chosen DROP CONSTRAINT choice, ADD CONSTRAINT choice FOREIGN KEY (id) "
    "REFERENCES tenants, ALTER id SET NOT NULL; UPDATE chosen SET id = 3",
    "ALTER TABLE loose ADD FOREIGN KEY (ord) REFERENCES orders",
    "DROP TABLE orders CASCADE",
    *["ALTER TABLE transfers ALTER CONSTRAINT payer NOT ENFORCED"] * (MAJOR >= 18),
]


def copies(db):
    found = {}
    for line in db.column("SELECT filterdecode.snapshot(VARIADIC %s)", option_pairs(OPTIONS)):
        event = json.loads(line)
        found.setdefault(event["table"], set()).add((event.get("route"), event["new"]["id"]))
    return found


@pytest.mark.parametrize("ddl", CHANGES)
def test_each_table_whose_rows_now_go_elsewhere_is_stale(shop, ddl):
    shop(SCHEMA)
    before = copies(shop)
    slot = shop.slot()
    shop(ddl)
    after = copies(shop)
    changed = {table for table in {*before, *after} if before.get(table) != after.get(table)}
    assert changed
    assert changed <= {event["table"] for event in slot.read(**OPTIONS, actions="insert")
                       if event["op"] == "stale"}


@pytest.mark.skipif(MAJOR < 18, reason="NOT NULL cannot be NOT VALID")
def test_a_null_link_matches_nothing_under_an_unvalidated_not_null(shop):
    shop("""CREATE TABLE notes (id int PRIMARY KEY, tenant int REFERENCES tenants);
            INSERT INTO notes VALUES (1, 1), (2, NULL);
            ALTER TABLE notes ADD NOT NULL tenant NOT VALID""")
    assert shop.column("SELECT filterdecode.snapshot(VARIADIC %s)::jsonb #>> '{new,id}'",
                       option_pairs({**ROUTED, "tables": "notes"})) == ["1"]


@pytest.mark.parametrize("root_options", [ROUTED, {"root": "tenants"}])
def test_a_partition_does_not_lend_its_not_null_to_another(shop, root_options):
    shop("""CREATE TABLE notes (id int, tenant int REFERENCES tenants) PARTITION BY LIST (id);
            CREATE TABLE notes1 PARTITION OF notes (tenant NOT NULL) FOR VALUES IN (1);
            CREATE TABLE notes2 PARTITION OF notes FOR VALUES IN (2)""")
    slot = shop.slot()
    shop("INSERT INTO notes VALUES (1, 1), (2, NULL), (2, 2)")
    assert [event["new"]["tenant"] for event in slot.read(**root_options)] == [1, 2]


@pytest.mark.parametrize("ddl, matches", [
    ("ALTER TABLE tenants ALTER code TYPE text COLLATE caseless", True),
    ("ALTER TABLE tenants ALTER code TYPE citext; ALTER TABLE notes ALTER code TYPE citext", True),
    ('ALTER TABLE tenants ALTER code TYPE text COLLATE "C"', False),
])
def test_a_key_that_comes_to_ignore_case_makes_its_children_stale(shop, ddl, matches):
    if "caseless" in ddl:
        if not shop("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"):
            pytest.skip("the server lacks ICU")
        shop("""CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2',
                                           deterministic = false)""")
    shop("""CREATE EXTENSION citext;
            ALTER TABLE tenants ADD code varchar UNIQUE, REPLICA IDENTITY FULL;
            UPDATE tenants SET code = 'a' WHERE id = 1;
            CREATE TABLE notes (id int PRIMARY KEY, code text);
            INSERT INTO notes VALUES (1, 'A')""")
    options = {**ROUTED, "via": "notes.code -> tenants.code", "tables": "notes"}
    slot = shop.slot()
    shop(ddl)
    assert len(shop("SELECT filterdecode.snapshot(VARIADIC %s)", option_pairs(options))) == matches
    assert routed(slot.read(**options)) == [("stale", "notes", None)] * matches


def test_a_declared_link_comes_when_a_partitioned_index_is_completed(shop):
    shop("""CREATE TABLE sites (id int, tenant int NOT NULL REFERENCES tenants)
                PARTITION BY LIST (id);
            CREATE TABLE sites1 PARTITION OF sites DEFAULT; INSERT INTO sites VALUES (7, 2);
            CREATE UNIQUE INDEX whole ON ONLY sites (id); CREATE UNIQUE INDEX part ON sites1 (id);
            CREATE TABLE notes (id int PRIMARY KEY, site int)""")
    slot = shop.slot()
    shop("INSERT INTO notes VALUES (1, 7)")
    shop("ALTER INDEX whole ATTACH PARTITION part")
    shop("INSERT INTO notes VALUES (2, 7)")
    assert routed(slot.read(**ROUTED, via="notes.site -> sites.id", actions="insert")) == [
        ("stale", "notes", None), ("insert", "notes", 2, 2)]


@pytest.mark.skipif(MAJOR < 18, reason="NOT NULL cannot be NOT VALID")
def test_validating_a_not_null_can_change_the_path(shop):
    shop("""CREATE TABLE transfers (id int PRIMARY KEY, payer int REFERENCES orders,
                                    payee int REFERENCES orders);
            ALTER TABLE transfers ADD CONSTRAINT paid NOT NULL payee NOT VALID""")
    slot = shop.slot()
    shop("ALTER TABLE transfers VALIDATE CONSTRAINT paid")
    shop("INSERT INTO transfers VALUES (1, 10, 20)")
    assert routed(slot.read(**ROUTED)) == [
        ("stale", "transfers", None), ("insert", "transfers", 2, 1)]


def test_via_keeps_a_path_while_a_shorter_one_is_backfilled(shop):
    slot = shop.slot()
    shop("ALTER TABLE items ADD tenant int REFERENCES tenants")
    assert [event["op"] for event in slot.peek(**ROUTED)] == ["stale"]
    assert slot.peek(**ROUTED, via="items.ord") == []
