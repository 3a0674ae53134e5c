"""The target fits the rule's output, and gets nothing else."""

import pytest

from harness.program import contents, ordinary_roles, rows

SHOP = """
    CREATE TABLE users (
        id int PRIMARY KEY, email text NOT NULL UNIQUE CHECK (email LIKE '%@corp'),
        name text UNIQUE, password text NOT NULL, region text NOT NULL,
        domain text GENERATED ALWAYS AS (split_part(email, '@', 2)) STORED);
    ALTER TABLE users REPLICA IDENTITY FULL;
    CREATE INDEX ON users (region);
    CREATE TABLE orders (id int PRIMARY KEY, user_id int REFERENCES users, amount numeric);
    INSERT INTO users VALUES (1, 'secret1@corp', 'secret 1', 'secret', 'US'),
                             (2, 'secret2@corp', 'secret 2', 'secret', 'EU');
    INSERT INTO orders VALUES (1, 1, 9.50)"""
WRITES = """INSERT INTO users VALUES (3, 'secret3@corp', 'secret 3', 'secret', 'US');
            UPDATE users SET region = 'US', email = 'secret4@corp' WHERE id = 2;
            UPDATE users SET region = 'EU' WHERE id = 1; INSERT INTO orders VALUES (2, 2, 1)"""
MASKS = """users.id = value; users.email = fake_email(value); users.name = 'anyone';
           users.region = value; users.domain = 'hidden'; orders.* = value"""
MASKED = """SELECT id, filterdecode.fake_email(email), 'anyone', NULL, region, 'hidden'
            FROM users"""
CONSTRAINTS = """SELECT conname FROM pg_constraint
                 WHERE connamespace = 'public'::regnamespace AND contype <> 'n' ORDER BY 1"""


def test_masks_hide_values_and_untrue_constraints_are_left_out(copy, tmp_path):
    copy.source(SHOP)
    file = tmp_path / "masks.txt"
    file.write_bytes(b"\xef\xbb\xbf" + MASKS.replace("\n", "\r\n").encode())
    copy.ends[1] += " options='-c log_statement=all'"
    logged = len(copy.source.server.log())

    log = copy.once(masks=f"@{file}")
    copy.source(WRITES)
    log += copy.once() + copy.run("verify").stdout

    assert rows(copy.target, "TABLE users") == rows(copy.source, MASKED)
    assert copy.target.column(CONSTRAINTS) == [
        "orders_pkey", "orders_user_id_fkey", "users_email_key", "users_pkey"]
    for name in 'constraint "users_email_check"', 'constraint "users_name_key"', 'NULL "password"':
        assert f"{name} of public.users: " in log
    assert "repair" not in log and "secret" not in log + copy.source.server.log()[logged:]


def test_a_mask_that_breaks_a_constraint_later(copy):
    copy.source(SHOP + "; TRUNCATE users CASCADE")
    assert "left out" not in copy.once(masks=MASKS)

    copy.source("INSERT INTO users VALUES (1, 'a@corp', 'a', '', ''), (2, 'b@corp', 'b', '', '')")
    log = copy.once()

    assert rows(copy.target, "TABLE users") == rows(copy.source, MASKED)
    assert 'left out constraint "users_name_key"' in log and "repair" not in log


def test_a_query_renames_computes_and_drops_columns(copy):
    copy.source(SHOP)
    query = "SELECT md5(email) AS digest, id AS k, region FROM users WHERE region = 'US'"

    copy.once(query=query)
    copy.source(WRITES)
    assert copy.once() == ""

    assert contents(copy.target) == {"public.users": rows(copy.source, query)}
    assert copy.target.column("SELECT indexdef FROM pg_indexes WHERE tablename = 'users'"
                              " ORDER BY 1") == [
        "CREATE INDEX users_region_idx ON public.users USING btree (region)",
        "CREATE UNIQUE INDEX users_copy_key ON public.users USING btree (k)"]


def test_each_view_becomes_a_table(copy):
    copy.source(SHOP + """; CREATE SCHEMA "F.x";
        CREATE VIEW "F.x"."U""S" AS SELECT id, md5(email) FROM users WHERE region = 'US';
        CREATE VIEW "F.x".eu AS SELECT id, region FROM users WHERE region = 'EU'""")

    copy.once(views='"F.x".*')
    copy.source(WRITES)
    assert copy.once() == ""
    copy.source("""CREATE OR REPLACE VIEW "F.x".eu AS
                       SELECT id, region, name IS NULL AS x FROM users;
                   CREATE VIEW "F.x".more AS TABLE orders; ALTER TABLE users RENAME TO people""")
    copy.once()

    assert contents(copy.target) == {
        view: rows(copy.source, f"TABLE {view}")
        for view in ('"F.x"."U""S"', '"F.x".eu', '"F.x".more')}


@pytest.mark.parametrize("is_true", [True, False])
def test_a_foreign_key_to_filtered_rows_waits_for_the_end(copy, is_true):
    copy.source(SHOP)

    assert 'until "finish": a filter can make it untrue' in copy.once(
        query="SELECT * FROM users WHERE region = 'US'; TABLE orders")
    copy.source(f"INSERT INTO orders VALUES (2, {1 if is_true else 2}, 0)")
    log = copy.run("finish").stderr

    assert ("orders_user_id_fkey" in copy.target.column(CONSTRAINTS)) == is_true
    assert ('left out foreign key "orders_user_id_fkey"' in log) != is_true
    assert rows(copy.target, "TABLE orders") == rows(copy.source, "TABLE orders")


def test_other_options_change_the_rule(copy):
    copy.source(SHOP)
    copy.once(tables="users")

    copy.once(masks=MASKS)
    assert rows(copy.target, "TABLE users") == rows(copy.source, MASKED)
    assert copy.once(masks=MASKS) == ""

    copy.source(WRITES)
    copy.once(tables="orders")
    assert contents(copy.target) == {"public.orders": rows(copy.source, "TABLE orders")}


def test_a_table_that_the_rule_no_longer_fits_waits_while_the_others_go_on(copy):
    copy.source(SHOP)
    copy.once(masks=MASKS)
    before = rows(copy.target, "TABLE users")

    with copy.follow() as follower:
        copy.source("ALTER TABLE users DROP name; UPDATE users SET region = 'X';"
                    "UPDATE orders SET amount = 0")
        follower.wait_until(lambda: copy.target.value("SELECT amount = 0 FROM orders"), "orders")
        assert "public.users (withheld since" in copy.run("status").stdout
        assert "is withheld" in copy.run("verify", status=1).stdout
        assert rows(copy.target, "TABLE users") == before

        copy.source("ALTER TABLE users ADD name text")
        follower.wait_until(lambda: copy.target.value("SELECT min(region) FROM users") == "X",
                            "users")
        copy.run("verify")


def test_a_feed_that_sql_sets_and_changes(copy):
    copy.source(SHOP + "; CREATE EXTENSION filterdecode")
    set_feed = "SELECT filterdecode.set_feed('staging', 'masks', %s)"
    copy.source(set_feed, MASKS)

    with copy.follow("--slot=staging") as follower:
        assert rows(copy.target, "TABLE users") == rows(copy.source, MASKED)
        copy.source("ALTER TABLE users ADD plan text DEFAULT 'free';" + set_feed,
                    MASKS + "; users.plan = upper(value)")
        follower.wait_until(lambda: copy.target.value("SELECT min(plan) FROM users") == "FREE",
                            "the new column")

    assert "orders" not in follower.output()
    copy.run("verify")


def test_a_masked_copy_that_has_lost_its_feed_gets_no_real_value(copy):
    copy.source(SHOP)
    copy.once("--slot=lost", masks=MASKS)
    copy.source("SELECT pg_drop_replication_slot('lost'); SELECT filterdecode.drop_feed('lost')")
    copy.source(WRITES)

    assert "Give the rule again" in copy.run("copy", status=2).stderr
    copy.once(masks=MASKS)
    assert rows(copy.target, "TABLE users") == rows(copy.source, MASKED)


def test_an_ordinary_role_makes_a_masked_copy(copy):
    """It may not call the masks, which only a feed's rules spare it."""
    copy.source(SHOP)
    copy = ordinary_roles(copy.source, copy.target)

    copy.once(masks=MASKS)
    copy.source(WRITES)
    copy.run("finish")

    assert rows(copy.target, "TABLE users") == rows(copy.source, MASKED)


def test_a_changed_rule_that_fails_its_check_leaves_the_old_one(copy):
    copy.source(SHOP)
    copy.once(masks=MASKS)

    copy.run("copy", row_filter="id > 0 AND amount > 1", tables="orders", status=1)
    copy.source(WRITES)
    copy.once()

    assert rows(copy.target, "TABLE users") == rows(copy.source, MASKED)


def test_upserts(copy):
    copy.source(SHOP + "; ALTER TABLE users REPLICA IDENTITY DEFAULT")
    query = "SELECT id, name FROM users WHERE region = 'US'"

    copy.once(query=query, upsert="on")
    copy.source(WRITES + "; UPDATE users SET name = NULL; UPDATE users SET id = 9 WHERE id = 3")

    assert copy.once() == ""
    assert rows(copy.target, "TABLE users") == rows(copy.source, query)


def test_a_rule_that_fails_its_check_changes_nothing(copy):
    copy.source(SHOP)

    log = copy.run("copy", tables="orders", row_filter="amount > 1", status=1).stderr

    assert "ALTER TABLE public.orders REPLICA IDENTITY FULL;" in log
    assert copy.slots() == [] and contents(copy.target) == {}
    assert copy.target("SELECT 1 FROM pg_namespace WHERE nspname ~ 'filterdecode'") == []
    assert copy.source("SELECT 1 FROM pg_extension WHERE extname = 'filterdecode'") == []


@pytest.mark.parametrize("option, message", [
    ("actions=insert", "leaves out some changes"), ("origin=none", "cannot have option"),
    ("FORMAT=wal2json", "cannot have option"), ("tables=ordres", 'Perhaps you meant "orders"'),
    ("masks=@/nonexistent", "could not read file")])
def test_options_that_cannot_make_a_copy(copy, option, message):
    copy.source(SHOP)

    assert message in copy.run("copy", "-o", option, status=2).stderr
    assert copy.slots() == []


SHADOW_COLUMN = ("ALTER TABLE users ADD fresh text; UPDATE users SET fresh = email",
                 "ALTER TABLE users DROP email; ALTER TABLE users RENAME fresh TO email")
SHADOW_TABLE = ("CREATE TABLE fresh (LIKE users INCLUDING ALL); INSERT INTO fresh TABLE users",
                "DROP TABLE users; ALTER TABLE fresh RENAME TO users")
PARTITION = ("""DROP TABLE users; CREATE TABLE fresh (id int PRIMARY KEY, email text);
                CREATE TABLE users (LIKE fresh INCLUDING ALL) PARTITION BY LIST (id);
                INSERT INTO fresh VALUES (1, 'secret')""",
             "ALTER TABLE users ATTACH PARTITION fresh DEFAULT")


@pytest.mark.parametrize("shown, steps", [
    ("users.id", SHADOW_COLUMN), ("*.*", SHADOW_COLUMN), ("*.*", SHADOW_TABLE), ("*.*", PARTITION)])
def test_what_takes_a_masked_name_between_two_runs_gets_the_mask(copy, shown, steps):
    copy.source("""CREATE TABLE users (id int PRIMARY KEY, email text);
                   INSERT INTO users VALUES (1, 'secret')""")
    copy.once(masks=f"{shown} = value; users.email = fake_email(value)")

    for step in steps:
        copy.source(step)
        copy.once()

    assert rows(copy.target, "TABLE users") == rows(
        copy.source, "SELECT id, filterdecode.fake_email(email) FROM users")


def test_a_running_masked_copy_follows_a_rename_without_a_repair(copy):
    copy.source(SHOP)

    with copy.follow(masks=MASKS) as follower:
        copy.source("UPDATE orders SET amount = 0")
        follower.wait_until(lambda: copy.target.value("SELECT amount = 0 FROM orders"), "orders")
        copy.source("ALTER TABLE users RENAME email TO address")
        follower.wait_until(lambda: copy.target("SELECT address FROM users"), "the new name")

    assert "repair" not in follower.output()
