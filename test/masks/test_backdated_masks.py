"""What takes a masked name between two connections is stale, though the second masks all along."""

import pytest

from harness.feeds import fed_slot, set_feed

MASKS = "*.* = value; users.email = fake_email(value)"
SHADOW = "ALTER TABLE users ADD fresh text; UPDATE users SET fresh = 'secret'"
SWAP = "ALTER TABLE users DROP email; ALTER TABLE users RENAME fresh TO email"
TWIN = "CREATE TABLE fresh (LIKE users INCLUDING ALL); INSERT INTO fresh VALUES (1, 'secret')"
PARTED = """CREATE TABLE fresh (LIKE users INCLUDING ALL) PARTITION BY LIST (id);
            CREATE TABLE part PARTITION OF fresh DEFAULT; INSERT INTO fresh VALUES (1, 'secret')"""
REPLACE = "DROP TABLE users; ALTER TABLE fresh RENAME TO users"


def stale(events):
    return [event["table"] for event in events if event["op"] == "stale"]


@pytest.mark.parametrize("given", ["option", "feed", "feed that changes"])
@pytest.mark.parametrize("first, second, table", [
    (SHADOW, SWAP, "users"),
    (SHADOW, "ALTER TABLE users RENAME fresh TO next; COMMIT; BEGIN; "
     + SWAP.replace("fresh", "next"), "users"),
    (TWIN, REPLACE, "users"),
    (TWIN, "ALTER TABLE fresh INHERIT users", "fresh"),
    (PARTED, REPLACE, "part"),
])
def test_values_that_were_sent_as_they_are(db, users, given, first, second, table):
    db("INSERT INTO users VALUES (1)")
    slot = db.slot() if given == "option" else fed_slot(db, masks=MASKS)
    options = {"include_schema": "on", **({"masks": MASKS} if given == "option" else {})}
    db(first)
    assert "secret" in str(slot.read(**options))

    db(f"BEGIN; {second}")
    if given == "feed that changes":
        set_feed(db, slot.name, masks=f"{MASKS}; *.*phone = NULL")
    db("COMMIT")
    assert stale(slot.read(**options)) == [table]


def test_a_column_that_the_output_lacks_does_not_count(db, users):
    db(SHADOW)
    slot = db.slot()
    db(SWAP)
    assert slot.read(masks=MASKS, query="SELECT id FROM users", include_schema="on") == []


def test_nor_does_a_feed_that_catches_up_with_a_rename(db, users):
    slot = fed_slot(db, masks=MASKS)
    db("ALTER TABLE users RENAME email TO contact")
    set_feed(db, slot.name, masks=MASKS.replace("users.email", "users.contact"))
    assert [event["op"] for event in slot.read(include_schema="on")] == ["schema"]
