"""Which way each table takes to the root, in options and in SQL."""

import json

import pytest

from harness.brief import brief, refused
from harness.database import option_pairs
from harness.routes import ROUTED, TENANT_1, routed


def check(db, **options):
    return {row["relation"].removeprefix("public."): row for row in db.column(
        "SELECT to_jsonb(c) FROM filterdecode.check(VARIADIC %s) c", option_pairs(options))}


def snapshot(db, **options):
    return [json.loads(line) for line in db.column(
        "SELECT filterdecode.snapshot(VARIADIC %s)", option_pairs(options))]


def test_check_shows_each_path_and_the_tables_that_have_none(shop):
    shop("CREATE TABLE countries (code text PRIMARY KEY); CREATE TABLE logs (id int PRIMARY KEY);"
         "ALTER TABLE tenants REPLICA IDENTITY FULL")
    rows = check(shop, **TENANT_1, shared_tables="countries")
    for table in "tenants", "orders", "items":
        assert rows[table]["status"] == "ok"
        assert len(shop(f"SELECT 1 FROM {table} WHERE {rows[table]['row_filter']}")) == 1
    assert "FROM public.orders WHERE tenant IN" in rows["items"]["row_filter"]
    assert (rows["countries"]["status"], rows["countries"]["row_filter"]) == ("ok", None)
    assert rows["logs"]["status"] == "warning" and "no path" in rows["logs"]["problem"]


@pytest.mark.parametrize("options", [
    ROUTED, {"root": "tenants", "row_filter": "plan = 'free'"}, {**TENANT_1, "tables": "items"},
    {"root": "tenants", "row_filter": "plan = 'free'", "upsert": "on"}])
def test_the_fixes_of_check_are_enough(shop, options):
    shop("DROP INDEX orders_identity, items_identity; ALTER TABLE orders REPLICA IDENTITY DEFAULT;"
         "ALTER TABLE items REPLICA IDENTITY DEFAULT")
    rows = check(shop, **options)
    assert rows["orders"]["status"] == "error"
    assert (rows["items"]["status"] == "ok") == ("upsert" in options)
    shop.slot().peek(**options)
    assert "other tables stale" in "".join(shop.take_warnings())
    for row in rows.values():
        shop(row["fix"] or "SELECT")
    assert {row["status"] for row in check(shop, **options).values()} == {"ok"}

    slot = shop.slot()
    shop("DELETE FROM tenants WHERE id = 1")
    assert ("delete", "items") in [event[:2] for event in brief(slot.read(**options))]
    assert shop.take_warnings() == []


def test_shared_tables_are_sent_whole_and_lead_nowhere(shop):
    shop("""CREATE TABLE products (id int PRIMARY KEY, added_by int REFERENCES tenants);
            CREATE TABLE photos (id int PRIMARY KEY, product int REFERENCES products)""")
    slot = shop.slot()
    shop("INSERT INTO products VALUES (1, 2); INSERT INTO photos VALUES (1, 1)")
    for options in ROUTED, TENANT_1, {"tables": "products", "row_filter": "plan = 'x'"}:
        [event] = slot.peek(**options, shared_tables="products")
        assert event["table"] == "products" and "route" not in event


TRANSFERS = """CREATE TABLE transfers (id int PRIMARY KEY, payer int {0} REFERENCES orders,
                   payee int {1} CONSTRAINT "To Whom" REFERENCES orders, item int REFERENCES items);
               INSERT INTO transfers VALUES (1, 10, 20, 200)"""


@pytest.mark.parametrize("payer, payee, via, route", [
    ("NOT NULL", "", {}, 1),
    ("", "NOT NULL", {}, 2),
    ("", "", {"via": "transfers.payer"}, 1),
    ("", "", {"via": ' "To Whom" '}, 2),
    ("NOT NULL", "", {"via": "public.transfers.item"}, 2),
])
def test_not_null_or_via_chooses_among_the_shortest_paths(shop, payer, payee, via, route):
    shop(TRANSFERS.format(payer, payee))
    assert routed(snapshot(shop, **ROUTED, tables="transfers", **via)) == [
        ("insert", "transfers", route, 1)]


def test_a_tie_is_an_error_only_for_a_table_that_is_streamed(shop):
    shop(TRANSFERS.format("", ""))
    with refused("42702", "transfers_payer_fkey", '"To Whom"'):
        shop.slot().peek(**ROUTED)
    assert shop.slot().peek(**ROUTED, exclude_tables="transfers") == []


@pytest.mark.parametrize("before, ddl, via, after", [
    (("NOT NULL", ""), "ALTER payer DROP NOT NULL, ALTER payee SET NOT NULL", {}, [2]),
    (("", "NOT NULL"), "ALTER payee DROP NOT NULL, ALTER payer SET NOT NULL", {}, [1]),
    (("NOT NULL", ""), 'RENAME CONSTRAINT "To Whom" TO other', {"via": '"To Whom"'}, []),
])
def test_a_constraint_that_decides_the_path_makes_it_stale(shop, before, ddl, via, after):
    shop(TRANSFERS.format(*before))
    options = {**ROUTED, "tables": "transfers", "missing_ok": "on", **via}
    slot = shop.slot()
    shop(f"ALTER TABLE transfers {ddl}")
    shop("INSERT INTO transfers VALUES (2, 10, 20, 200)")
    assert routed(slot.read(**options)) == [
        ("stale", "transfers", None), *[("insert", "transfers", route, 2) for route in after]]


def test_not_null_on_another_column_changes_nothing(shop):
    slot = shop.slot()
    shop("ALTER TABLE tenants ALTER plan DROP NOT NULL; CREATE UNIQUE INDEX ON items (ord)")
    assert slot.read(**ROUTED) == []


@pytest.mark.parametrize("how", ["", "CONCURRENTLY"])
def test_a_declared_link_goes_and_comes_with_its_unique_index(shop, how):
    shop("""ALTER TABLE tenants ADD code int, REPLICA IDENTITY FULL; UPDATE tenants SET code = -id;
            CREATE UNIQUE INDEX codes ON tenants (code);
            CREATE TABLE notes (id int PRIMARY KEY, about int)""")
    slot = shop.slot()
    shop(f"DROP INDEX {how} codes")
    shop("INSERT INTO notes VALUES (1, -2)")
    shop(f"CREATE UNIQUE INDEX {how} codes ON tenants (code)")
    shop("INSERT INTO notes VALUES (2, -2)")
    assert routed(slot.read(**ROUTED, via="notes.about -> tenants.code", actions="insert")) == [
        ("stale", "notes", None), ("stale", "notes", None), ("insert", "notes", 2, 2)]


def test_cycles_do_no_harm(shop):
    shop("""ALTER TABLE tenants ADD last_item int REFERENCES items;
            ALTER TABLE orders ADD reorder_of int REFERENCES orders, ADD best int REFERENCES items;
            UPDATE orders SET reorder_of = 20, best = 200; UPDATE tenants SET last_item = 200""")
    assert [event[:3] for event in brief(snapshot(shop, **TENANT_1))] == [
        ("insert", "items", 100), ("insert", "orders", 10), ("insert", "tenants", 1)]


@pytest.mark.parametrize("parent, child, key, reference", [
    ("uuid", "uuid", "md5('a')::uuid", "md5('a')::uuid"),
    ("smallint", "bigint", "-7", "-7"),
    ("numeric", "int", "7.00", "7"),
    ("text", "varchar(9)", "'a'", "'a'"),
    ("char(5)", "char(3)", "'a'", "'a'"),
    ("citext", "citext", "'Mixed'", "'MIXED'"),
    ("int[]", "int[]", "'{1,2}'", "'{1,2}'"),
    ("interval", "interval", "'1 day'", "'24 hours'"),
    ("code", "code", "repeat('x', 9000)", "repeat('x', 9000)"),
])
def test_keys_are_compared_as_the_foreign_key_does(shop, parent, child, key, reference):
    shop(f"""CREATE EXTENSION citext; CREATE DOMAIN code AS text;
             CREATE TABLE a (id int, k {parent} PRIMARY KEY, tenant int REFERENCES tenants);
             CREATE TABLE b (id int PRIMARY KEY, k {child} REFERENCES a ON DELETE CASCADE);
             ALTER TABLE a REPLICA IDENTITY FULL; ALTER TABLE b REPLICA IDENTITY FULL;
             INSERT INTO a VALUES (1, {key}, 2)""")
    slot = shop.slot()
    shop(f"INSERT INTO b VALUES (1, {reference})")
    assert routed(snapshot(shop, **ROUTED, tables="b")) == [("insert", "b", 2, 1)]
    shop("DELETE FROM a")
    assert routed(slot.read(**ROUTED, tables="b")) == [("insert", "b", 2, 1), ("delete", "b", 2, 1)]


def test_a_declared_link_needs_no_constraint(shop):
    shop("CREATE TABLE notes (id int PRIMARY KEY, about int)")
    slot = shop.slot()
    shop("INSERT INTO notes VALUES (1, 10), (2, 20), (3, NULL)")
    shop("INSERT INTO notes VALUES (4, 99)")
    via = {"via": "notes.about->orders.id", "actions": "insert"}
    expected = [("insert", "notes", 1, 10), ("stale", "notes")]
    assert brief(slot.peek(**TENANT_1, **via)) == expected
    assert brief(slot.peek(**via, query="""SELECT * FROM notes WHERE about IN (
        SELECT id FROM orders WHERE tenant = 1)""")) == expected


@pytest.mark.parametrize("options, sqlstate, mention", [
    ({"root": "tenant"}, "42P01", "tenants"),
    ({"root": "tenants, orders"}, "22023", "more than one"),
    ({"root": "public.*"}, "42602", "pattern"),
    ({"via": "items.ord"}, "22023", "root"),
    ({**TENANT_1, "via": "items.ordr"}, "42703", "ord"),
    ({**TENANT_1, "via": "items.id"}, "42830", "not a link"),
    ({**TENANT_1, "via": "no_such_fkey"}, "42830", "not a link"),
    ({**TENANT_1, "via": "items.id -> orders.tenant"}, "42830", "unique index"),
    ({**TENANT_1, "via": "orders.id -> items.id"}, "42830", "does not lead"),
    ({**TENANT_1, "via": "items.id -> orders"}, "42602", "character"),
    ({**TENANT_1, "via": "items.id -> tenants.plan"}, "42830", "unique"),
    ({**TENANT_1, "related_memory": "lots"}, "22023", "4GB"),
    ({**TENANT_1, "query": "SELECT id FROM items WHERE ord IN (SELECT id FROM orders)"},
     "0A000", "root"),
])
def test_bad_options_are_refused(shop, options, sqlstate, mention):
    with refused(sqlstate, mention):
        shop.slot().peek(**options)


@pytest.mark.parametrize("where", [
    "ord IN (SELECT id FROM orders WHERE tenant = 1)",
    "id > 100 AND ord = ANY (SELECT DISTINCT o.id FROM public.orders o WHERE o.tenant < 3)",
    "EXISTS (SELECT FROM orders WHERE id = ord AND tenant = 2) AND id > 0",
    "EXISTS (SELECT * FROM orders o WHERE items.ord = o.id AND EXISTS ("
    "    SELECT 1 FROM tenants t WHERE t.id = o.tenant AND plan LIKE 'p%'))",
    "ord IN (SELECT id FROM orders WHERE id > 10 AND tenant IN (SELECT id FROM tenants))",
    "ord IN (SELECT id FROM orders WHERE id <> 20)",
])
def test_a_subquery_gives_what_it_does_in_sql(shop, where):
    shop("UPDATE tenants SET plan = 'pro' WHERE id = 3; DELETE FROM items")
    slot = shop.slot()
    shop("INSERT INTO items VALUES (100, 10), (200, 20), (300, 30)")
    query = f"SELECT id FROM items WHERE {where}"
    assert 0 < len(shop.result(query)) < 3
    for events in slot.read(query=query), snapshot(shop, query=query):
        assert [event["new"] for event in events] == shop.result(f"{query} ORDER BY 1")


@pytest.mark.parametrize("where", [
    "ord NOT IN (SELECT id FROM orders)",
    "NOT EXISTS (SELECT FROM orders WHERE id = ord)",
    "id = 1 OR ord IN (SELECT id FROM orders)",
    "ord = (SELECT max(id) FROM orders)",
    "ord > ANY (SELECT id FROM orders)",
    "id IN (SELECT id FROM orders)",
    "ord + 0 IN (SELECT id FROM orders)",
    "ord IN (SELECT id FROM orders LIMIT 1)",
    "ord IN (SELECT id FROM orders UNION SELECT 1)",
    "ord IN (SELECT o.id FROM orders o JOIN tenants t ON t.id = tenant)",
    "ord IN (SELECT id FROM orders WHERE tenant = items.id)",
    "ord IN (SELECT id FROM orders) AND ord IN (SELECT id FROM orders)",
    "EXISTS (SELECT FROM orders WHERE tenant = 1)",
    "EXISTS (SELECT count(*) FROM orders WHERE id = ord)",
])
def test_any_other_subquery_is_refused_with_the_form_that_works(shop, where):
    with refused("0A000", "IN (SELECT id FROM orders WHERE"):
        shop.slot().peek(query=f"SELECT id FROM items WHERE {where}")


def test_a_snapshot_needs_the_right_to_read_the_parents(shop):
    shop(f"CREATE ROLE {shop.name}_reader LOGIN; GRANT SELECT ON items TO {shop.name}_reader")
    reader = shop.session(f"{shop.name}_reader")
    with refused("42501", "orders"):
        snapshot(reader, **TENANT_1, tables="items")
    shop(f"GRANT SELECT ON orders TO {shop.name}_reader")
    assert brief(snapshot(reader, **TENANT_1, tables="items")) == [("insert", "items", 100, 10)]
