"""What a feed hides stays hidden through DDL and reconnects; what it shows follows renames."""

import pytest
from psycopg2 import errors

from harness.feeds import fed_slot, gist, set_feed
from harness.subscription import create_role

# They fail open, so only memory keeps a renamed column masked.
MASKS = "*.* = value; users.email = fake_email(value); log.note = NULL; *.*phone* = NULL"
LOG = """CREATE TABLE log (id int PRIMARY KEY, tenant int, note text) PARTITION BY RANGE (id);
         CREATE TABLE log_1 PARTITION OF log FOR VALUES FROM (0) TO (1)"""
NEW_PARTITION = "CREATE TABLE log_2 PARTITION OF log DEFAULT"
SWAP = """CREATE TABLE rebuilt (LIKE users INCLUDING ALL); ALTER TABLE users RENAME TO retired;
          ALTER TABLE rebuilt RENAME TO users"""


def everything_sent(db, slot, steps, late):
    """Runs the steps, and returns all that the slot, the server and a snapshot say."""
    sent = []
    for step in steps:
        db(step)
        if not late:
            sent += slot.messages("get", {"include-schema": "on"})
    sent += slot.messages("get", {})
    db("SELECT filterdecode.resync(%s)", slot.name)
    sent += slot.messages("get", {}) + db.column("SELECT filterdecode.snapshot('feed', %s)",
                                                 slot.name)
    return "\n".join(sent + db.take_warnings())


@pytest.mark.parametrize("late", [False, True], ids=["reconnecting", "late"])
@pytest.mark.parametrize("steps, target", [
    (["ALTER TABLE users RENAME email TO contact"], "users (id, tenant, contact)"),
    (["ALTER TABLE users RENAME TO people"], "people"),
    (["CREATE SCHEMA s; ALTER TABLE users SET SCHEMA s"], "s.users"),
    (["ALTER TABLE users RENAME email TO old; ALTER TABLE users ADD email text"],
     "users (id, tenant, old)"),
    ([SWAP], "retired"),
    ([SWAP], "users"),
    ([SWAP, "ALTER TABLE users RENAME TO people"], "people"),
    (["ALTER TABLE users ADD phone text"], "users (id, tenant, phone)"),
    (["ALTER TABLE users ADD phone text", "ALTER TABLE users RENAME phone TO a",
      "ALTER TABLE users RENAME a TO b"], "users (id, tenant, b)"),
    ([NEW_PARTITION], "log_2"),
    (["ALTER TABLE log RENAME note TO remark", NEW_PARTITION], "log_2"),
    ([NEW_PARTITION, "ALTER TABLE log DETACH PARTITION log_2"], "log_2"),
])
def test_nothing_lifts_a_mask(shop, steps, target, late):
    shop(LOG)
    slot = fed_slot(shop, masks=MASKS)
    sent = everything_sent(shop, slot, [*steps, f"INSERT INTO {target} VALUES (1, 777, 'SECRET')"],
                           late)
    assert "SECRET" not in sent and sent.count('"tenant":777') == 3


@pytest.mark.parametrize("late", [False, True], ids=["reconnecting", "late"])
@pytest.mark.parametrize("steps, target", [
    (["ALTER TABLE users RENAME TO people"], "people"),
    ([SWAP], "retired"),
    ([SWAP, "ALTER TABLE users RENAME TO people"], "people"),
    (["ALTER TABLE log DETACH PARTITION log_1", "ALTER TABLE log_1 RENAME TO old"], "old"),
    ([NEW_PARTITION, "ALTER TABLE log DETACH PARTITION log_2"], "log_2"),
    (["ALTER SCHEMA private RENAME TO s", "CREATE TABLE s.t (LIKE users)"], "s.t"),
    (["CREATE TABLE private.t (LIKE users)", "ALTER TABLE private.t SET SCHEMA public"], "t"),
    (["""CREATE TABLE t (LIKE log); INSERT INTO t VALUES (2, 7, 'SECRET');
         ALTER TABLE log ATTACH PARTITION t DEFAULT"""], "t"),
])
def test_nothing_lifts_an_exclusion(shop, steps, target, late):
    shop(LOG + "; CREATE SCHEMA private")
    slot = fed_slot(shop, exclude_tables="users, log, private.*")
    sent = everything_sent(shop, slot, [*steps, f"""INSERT INTO {target} VALUES (1, 7, 'SECRET');
                                                    INSERT INTO orders VALUES (1, 777)"""], late)
    assert "SECRET" not in sent and sent.count('"tenant":777') == 3


@pytest.mark.parametrize("by_another", [False, True])
@pytest.mark.parametrize("filled_before", [False, True])
def test_a_table_that_will_be_hidden_stays_so_when_the_feed_changes(shop, by_another,
                                                                    filled_before):
    shop(LOG)
    slot = fed_slot(shop, exclude_tables="log")
    shop("BEGIN; CREATE TABLE t (LIKE log)")
    if filled_before:
        shop("INSERT INTO t VALUES (1, 7, 'SECRET')")
    set_feed(shop.session() if by_another else shop, slot.name, exclude_tables="log, users")
    shop("INSERT INTO t VALUES (2, 7, 'SECRET'); ALTER TABLE log ATTACH PARTITION t DEFAULT")
    shop("COMMIT")
    shop("DROP TABLE t")  # or the reader would know it from its start
    assert gist(slot.read()) == [("stale", "users")]


def test_what_was_there_at_set_feed_sticks_for_a_slot_that_never_saw_it(shop):
    set_feed(shop, "lent", masks=MASKS.replace("log.note = NULL;", ""), exclude_tables="orders")
    shop("ALTER TABLE users RENAME email TO contact; ALTER TABLE orders RENAME TO sales")
    slot = shop.slot()
    shop("INSERT INTO users VALUES (1, 7, 'a'); INSERT INTO sales VALUES (1, 7)")
    assert gist(slot.read(feed="lent")) == [
        ("insert", "users", 1, 7, shop.value("SELECT filterdecode.fake_email('a')"))]


def test_what_is_hidden_at_the_readers_start_is_hidden_in_its_backlog(shop):
    slot = fed_slot(shop, masks="*.* = value; *.phone = NULL", exclude_tables="*.secret")
    shop("ALTER TABLE users ADD new text; INSERT INTO users VALUES (1, 7, 'a', 'SECRET')")
    shop("INSERT INTO orders VALUES (1, 7)")
    shop("ALTER TABLE users RENAME new TO phone; ALTER TABLE orders RENAME TO secret")
    assert [event for event in gist(slot.read()) if event[0] == "insert"] == [
        ("insert", "users", 1, 7, "a", None)]


def test_setting_the_feed_again_keeps_what_sticks_unless_that_option_changes(shop):
    hiding = {"masks": "*.* = value; *.*mail = NULL", "exclude_tables": "*.orders"}
    slot = fed_slot(shop, **hiding)
    shop("ALTER TABLE users RENAME email TO contact; ALTER TABLE orders RENAME TO sales")
    rows = "INSERT INTO users VALUES ({0}, 7, 'a'); INSERT INTO sales VALUES ({0}, 7, 0)"
    set_feed(shop, slot.name, **hiding, row_filter="tenant = 7")
    shop(rows.format(1))
    assert gist(slot.read())[2:] == [("insert", "users", 1, 7, None)]
    assert "no longer" not in "".join(shop.take_warnings())

    set_feed(shop, slot.name, masks=hiding["masks"] + "; *.x = NULL")
    assert sorted(warning.splitlines()[0] for warning in shop.take_warnings()) == [
        'WARNING:  column "contact" of table "public.users" is no longer masked',
        'WARNING:  table "public.sales" is no longer excluded']
    shop(rows.format(2))
    assert gist(slot.read())[2:] == [("insert", "users", 2, 7, "a"), ("insert", "sales", 2, 7, 0)]


def test_what_the_backlog_came_to_hide_stays_hidden_in_the_next_version(shop):
    masks = "*.* = value; *.*phone* = NULL"
    slot = fed_slot(shop, masks=masks)
    for number, table in enumerate(["users", "orders"]):
        shop(f"ALTER TABLE {table} ADD phone text")
        shop(f"ALTER TABLE {table} RENAME phone TO contact")
        set_feed(shop, slot.name, masks=masks, row_filter=f"id > {number}")
    for _ in range(2):
        shop("""TRUNCATE users, orders; INSERT INTO users VALUES (5, 7, NULL, 'a');
                INSERT INTO orders VALUES (5, 7, NULL, 'a')""")
        assert [event["new"]["contact"] for event in slot.read() if "new" in event] == [None] * 2


def test_half_an_entry_in_the_slots_journal_is_overwritten(shop):
    slot = fed_slot(shop, masks="*.* = value; *.*phone* = NULL")
    for table in "users", "orders":
        shop(f"ALTER TABLE {table} ADD phone text")
        shop(f"ALTER TABLE {table} RENAME phone TO contact")
        slot.read()
        [journal] = (shop.server.data / "pg_replslot" / slot.name).glob("filterdecode.masks.*")
        with open(journal, "a") as file:
            file.write('16384,0,2,"pub')
    shop("INSERT INTO users VALUES (1, 7, NULL, 'a'); INSERT INTO orders VALUES (1, 7, NULL, 'a')")
    assert [event["new"]["contact"] for event in slot.read()] == [None, None]


def test_a_rename_is_followed_across_reconnects(shop):
    shop("CREATE TYPE state AS ENUM ('open'); ALTER TABLE orders ADD state state DEFAULT 'open'")
    slot = fed_slot(shop, query="SELECT id FROM orders WHERE tenant = 7 AND state = 'open'")
    shop("""ALTER TABLE orders RENAME TO sales; ALTER TABLE sales RENAME tenant TO org;
            ALTER TYPE state RENAME VALUE 'open' TO 'new'""")
    assert {event["op"] for event in slot.read()} == {"stale"}
    shop("INSERT INTO sales VALUES (1, 7), (2, 8)")
    assert gist(slot.read()) == [("insert", "sales", 1)]

    shop("CREATE TABLE orders (LIKE sales); ALTER TABLE orders RENAME org TO tenant")
    slot.read()
    shop("INSERT INTO sales VALUES (3, 7)")
    assert slot.read() == []


@pytest.mark.parametrize("feed", [{"tables": "users"}, {"masks": "users.* = value"}])
def test_nothing_is_followed_backwards(shop, feed):
    slot = fed_slot(shop, **feed)
    shop("CREATE TABLE staging (LIKE users INCLUDING ALL); DROP TABLE users")
    shop("INSERT INTO staging VALUES (1, 7, 'SECRET'); UPDATE staging SET email = 'scrubbed'")
    shop("ALTER TABLE staging RENAME TO users")
    events = slot.read()
    assert {event["op"] for event in events} == {"stale"} and events[-1]["table"] == "users"


def test_a_snapshot_by_feed_needs_no_execute_but_is_no_way_to_probe_the_key(shop):
    set_feed(shop, "lent", masks="*.id = value; *.email = fake_email(value)")
    role = create_role(shop)
    shop(f"""INSERT INTO users VALUES (1, 7, 'a'); ALTER ROLE {role} NOREPLICATION;
             GRANT SELECT ON users, orders TO {role}; GRANT CREATE ON SCHEMA public TO {role}""")
    session = shop.session(role)
    [line] = session.column("SELECT filterdecode.snapshot('feed', 'lent')")
    assert shop.value("SELECT filterdecode.fake_email('a')") in line

    session("CREATE TABLE guesses AS SELECT 1 AS id, 'guess' AS email")
    with pytest.raises(errors.InsufficientPrivilege, match="could test guesses"):
        session("SELECT filterdecode.snapshot('feed', 'lent')")


@pytest.mark.parametrize("mask, impostor", [
    ("fake_email(value)", "fake_email(text)"),
    ("upper(fake_email(lower(value)))", "fake_email(text)"),
    ("partial(value, 1, '*', 1)", "partial(text, int, text, int)"),
])
def test_a_later_function_in_public_does_not_take_a_masks_place(shop, mask, impostor):
    masks = f"*.* = value; users.email = {mask}"
    slot = fed_slot(shop, masks=masks)
    expected = shop.value(
        f"SET search_path = filterdecode; SELECT {mask} FROM (SELECT 'secret' AS value) one")
    shop(f"""RESET search_path;
             CREATE FUNCTION {impostor} RETURNS text LANGUAGE sql IMMUTABLE RETURN $1;
             INSERT INTO users VALUES (1, 7, 'secret')""")
    set_feed(shop, slot.name, masks=masks)
    assert "Write filterdecode." in shop.take_warnings()[0]
    shop("INSERT INTO users VALUES (2, 7, 'secret')")
    assert gist(slot.read()) == [("insert", "users", n, 7, expected) for n in (1, 2)]


def test_a_function_that_public_had_first_is_used_with_a_warning(shop):
    shop("CREATE FUNCTION scramble(text) RETURNS text LANGUAGE sql IMMUTABLE RETURN 'mine'")
    slot = fed_slot(shop, masks="*.* = value; users.email = scramble(value)")
    assert "Write filterdecode.scramble or public.scramble" in shop.take_warnings()[0]
    shop("INSERT INTO users VALUES (1, 7, 'secret')")
    assert gist(slot.read()) == [("insert", "users", 1, 7, "mine")]
