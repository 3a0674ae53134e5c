"""What masks make of events, alone and with other rules."""

import json
import random

import psycopg2.errors
import pytest

from harness.database import Database, parse_json
from harness.masks import days_shifted, fake
from harness.replica import Replica, canonical
from harness.server import MAJOR, Server
from harness.subscription import SUBSCRIBER_SETTINGS, Subscription, create_role

MASKS = "*.id = value; users.email = fake_email(value); users.name = fake_name(value)"
ANN = "INSERT INTO users VALUES (1, 'secret@a', 'secret name', 'secret word')"
EMAIL = fake("fake_email", "secret@a")
MASKED_ANN = {"id": 1, "email": EMAIL, "name": fake("fake_name", "secret name"), "password": None}
LONG = "(SELECT 'secret' || string_agg(md5(n::text), '') FROM generate_series(1, 400) n)"


def snapshot(session, *options):
    return [parse_json(line) for line in session.column(
        "SELECT filterdecode.snapshot(VARIADIC %s)", list(options))]


@pytest.mark.parametrize("options", [{}, {"proto_version": 1}, {"format-version": 1},
                                     {"format-version": 2}], ids=str)
def test_no_format_shows_a_hidden_value(db, users, options):
    db(f"ALTER TABLE users REPLICA IDENTITY FULL; {ANN}")
    db("SELECT filterdecode.resync(%s, 'users')", users.name)
    db("UPDATE users SET password = 'secret too'; DELETE FROM users")

    output = b"".join(users.messages("get_binary", {"masks": MASKS, **options}))
    assert b"secret" not in output
    carries_resync = options != {"format-version": 1}
    assert output.count(EMAIL.encode()) == 4 + carries_resync


def test_a_snapshot_gives_what_the_stream_gives(db, users):
    db(ANN)

    assert snapshot(db, "masks", MASKS) == users.read(masks=MASKS) == [
        {"op": "insert", "schema": "public", "table": "users", "key": {"id": 1}, "new": MASKED_ANN}]


def test_filters_see_real_values_and_output_is_computed_from_masked_ones(db, users):
    select = "SELECT id, upper(email) AS mail, length(password) FROM users WHERE name ~ 'secret'"
    db(f"CREATE VIEW shown AS {select}; CREATE PUBLICATION p FOR TABLE users (id, email)"
       " WHERE (password = 'secret word') WITH (publish = 'insert')")
    users.read()
    db(f"{ANN}; INSERT INTO users VALUES (2, 'b', 'b', 'b')")

    for rule in {"query": select}, {"views": "shown"}:
        assert [event["new"] for event in users.peek(masks=MASKS, **rule)] == [
            {"id": 1, "mail": EMAIL.upper(), "length": None}]
    assert [event["new"] for event in users.peek(masks=MASKS, publications="p")] == [
        {"id": 1, "email": EMAIL}]
    [event] = users.peek(masks=MASKS, row_filter="email = 'secret@a'", route_by="email")
    assert (event["route"], event["new"]) == (EMAIL, MASKED_ANN)
    with pytest.raises(psycopg2.errors.InvalidColumnReference, match='"name" .* not published'):
        users.peek(masks="*.id = value; *.email = name", publications="p")


def test_results_fit_their_columns(db, users):
    db("""CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('ok', 'bad');
          CREATE FUNCTION valid(text) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN true; END';
          CREATE DOMAIN mail AS varchar(30) NOT NULL CHECK (valid(VALUE));
          CREATE TABLE t (id int PRIMARY KEY, e1 varchar(33), e2 mail, e3 varchar(20),
                          e4 varchar(10), e5 citext, p varchar(10), n char(5), ip inet, net cidr,
                          u uuid, born date, mood mood, doc jsonb, pay numeric(5, 1), whole users,
                          bare mail)""")
    db("""INSERT INTO t VALUES (1, 'a', 'a', 'a', 'a', 'A', 'a', 'a', '10.0.0.1', '10.0.0.0/24',
                                md5('')::uuid, '2000-01-15', 'bad', '[1]', 1, (1, 2, 3, 4), 'a')""")
    masks = """t.id = value; t.e* = fake_email(value); t.e5 = fake_email(lower(value));
               t.p = fake_phone(value); t.n = fake_name(value); t.ip = fake_ip(value);
               t.net = fake_ip(value); t.u = fake_uuid(value); t.mood = 'ok'; t.doc = '{}';
               t.born = shift_date(value, seed => id, days => 9); t.pay = 1.26"""
    email = fake("fake_email", "a")
    token = email.split(".")[1][:13]

    described, event = users.read(masks=masks, tables="t", include_relations="on")
    assert event["new"] == {
        "id": 1, "e1": email, "e2": f"{token}@example.com", "e3": f"{token}@x.test",
        "e4": f"{token[:3]}@x.test", "e5": email, "p": fake("fake_phone", "a")[2:],
        "n": fake("fake_name", "a")[:5], "ip": fake("fake_ip", "10.0.0.1"),
        "net": fake("fake_ip", "10.0.0.0").rsplit(".", 1)[0] + ".0/24",
        "u": fake("fake_uuid", "d41d8cd9-8f00-b204-e980-0998ecf8427e"),
        "born": f"2000-01-{15 + days_shifted(9, 1):02}", "mood": "ok", "doc": {},
        "pay": parse_json("1.3"), "whole": None, "bare": None}
    db("INSERT INTO t (id, e2, bare) VALUES (2, '', '')")
    assert users.read(tables="t", include_relations="on")[0] == described


def test_a_masked_key_finds_its_row(db, users):
    db("CREATE TABLE logins (email varchar(40) PRIMARY KEY, n int)")
    db("""INSERT INTO logins VALUES ('a', 1); UPDATE logins SET n = 2;
          UPDATE logins SET email = 'b'; DELETE FROM logins""")
    a, b = ({"email": fake("fake_email", text)} for text in "ab")

    events = users.peek(masks="*.* = value; *.email = fake_email(value)")
    assert [event["key"] for event in events] == [a, a, a, b]
    assert events[2]["new"] == {**b, "n": 2}
    for mask in "fake_name(value)", "fake_email(lower(value))", "value::varchar(3)", "NULL":
        with pytest.raises(psycopg2.errors.InvalidColumnReference, match="output lacks key"):
            users.peek(masks=f"*.* = value; *.email = {mask}")


def test_unchanged_toast_values_and_skip_unchanged(db, users):
    db(f"INSERT INTO users VALUES (1, 'e', {LONG}, {LONG})")
    name = users.read(masks=MASKS)[0]["new"]["name"]
    db("UPDATE users SET email = 'f'")
    [event] = users.read(masks=MASKS)
    assert event["unchanged"] == ["name"]
    assert event["new"] == {"id": 1, "email": fake("fake_email", "f"), "password": None}

    db("ALTER TABLE users REPLICA IDENTITY FULL")
    db("UPDATE users SET password = 'other'; UPDATE users SET email = 'g'")
    [event] = users.read(masks=MASKS, skip_unchanged="on")
    assert event["old"] == {**event["new"], "email": fake("fake_email", "f")}
    assert event["new"]["name"] == name


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_a_copy_equals_the_same_select(db, users, identity):
    db(f"""CREATE TABLE t (login text PRIMARY KEY, note text, secret text);
           ALTER TABLE t REPLICA IDENTITY {identity}""")
    chance, replica = random.Random(5), Replica()
    for number in range(150):
        key, text = chance.randrange(12), chance.choice([LONG, "NULL", f"'note {number}'"])
        db(chance.choice([
            f"INSERT INTO t VALUES ('{key}', {text}, {text}) ON CONFLICT DO NOTHING",
            f"UPDATE t SET {chance.choice(['note', 'secret'])} = {text} WHERE login = '{key}'",
            f"UPDATE t SET login = 'moved {number}' WHERE login = '{key}'",
            f"DELETE FROM t WHERE login = '{key}'"]))

    replica.apply(users.read(masks="t.login = fake_username(value); t.note = scramble(value)"))
    assert canonical(replica.rows("public.t")) == canonical(db.result(
        "SELECT filterdecode.fake_username(login) login, filterdecode.scramble(note) note,"
        " NULL secret FROM t")) != []


def test_a_keyless_table_that_no_line_covers_is_withheld_and_stops_nothing(db, users):
    db(f"CREATE TABLE log (line text); INSERT INTO log VALUES ('secret'); DELETE FROM log; {ANN}")

    stale, insert = users.read(masks=MASKS)
    assert (stale["op"], stale["table"], insert["new"]) == ("stale", "log", MASKED_ANN)


def test_a_table_that_loses_its_key_or_route_is_withheld_while_others_go_on(db, users):
    db(f"CREATE TABLE cards (number text PRIMARY KEY); INSERT INTO cards VALUES ('secret'); {ANN}")
    db("UPDATE cards SET number = 'secret 2'; TRUNCATE cards; INSERT INTO cards VALUES ('secret')")

    stale, insert = users.read(masks=MASKS)
    assert (stale["table"], stale["cause"], insert["new"]) == ("cards", "rule", MASKED_ANN)
    assert 'table "public.cards" is withheld: no mask covers key column "number"' in (
        db.take_warnings()[0])
    assert [event["table"] for event in snapshot(db, "masks", MASKS)] == ["users"]
    assert "is withheld" in db.take_warnings()[0]
    assert snapshot(db, "masks", MASKS, "tables", "users", "route-by", "password") == []
    db("SELECT filterdecode.resync(%s, 'cards')", users.name)
    assert [(event["op"], event["reason"]) for event in users.read(masks=MASKS)] == [
        ("stale", 'no mask covers key column "number"')]


def test_an_error_in_a_mask_quotes_no_value(db, users):
    db(ANN)

    with pytest.raises(psycopg2.errors.InvalidTextRepresentation) as raised:
        users.read(masks="*.id = value; *.email = value::int")
    assert "secret" not in str(raised.value)


def test_each_change_is_masked_with_the_key_of_its_time(db, users):
    masks = f"{MASKS}; users.password = pseudonym('constant')"
    expected = []
    for number in range(3):
        db("INSERT INTO users VALUES (%s, 'e')", number)
        expected += db("SELECT filterdecode.fake_email('e'), filterdecode.pseudonym('constant')")
        db("SELECT filterdecode.rotate_mask_key()")
    now = db.value("SELECT filterdecode.fake_email('e')")

    rows = [event["new"] for event in users.read(masks=masks) if event["op"] == "insert"]
    assert [(row["email"], row["password"]) for row in rows] == expected
    assert len(set(expected)) == 3 and db.value("SELECT filterdecode.fake_email('e')") == now


@pytest.mark.parametrize("setup, fix", [
    ("SELECT", "CREATE EXTENSION filterdecode;"),
    ("CREATE EXTENSION filterdecode VERSION '1.0.0'", "ALTER EXTENSION filterdecode UPDATE;")])
def test_only_our_functions_need_the_extension(db, setup, fix):
    db(f"{setup}; CREATE TABLE users (id int PRIMARY KEY, email text, name text, password text)")
    slot = db.slot()
    db(ANN)

    assert slot.peek(masks="*.id = value; *.name = left(value, 1)")[0]["new"] == {
        "id": 1, "email": None, "name": "s", "password": None}
    with pytest.raises(psycopg2.errors.UndefinedFunction) as raised:
        slot.peek(masks=MASKS)
    assert raised.value.diag.message_hint.endswith(fix)
    db(fix)
    db("DELETE FROM users; " + ANN)
    with pytest.raises(psycopg2.errors.UndefinedFunction, match="at the time of the change"):
        slot.peek(masks=MASKS)
    assert [event["op"] for event in slot.read(masks=MASKS, on_error="skip")] == [
        "skipped", "stale", "delete", "insert"]


def test_a_reader_needs_execute_but_not_in_the_past(db, users):
    role = create_role(db)
    reader = users.through(db.session(role))
    db(ANN)

    for _ in range(2):
        with pytest.raises(psycopg2.errors.InsufficientPrivilege) as raised:
            reader.peek(masks=MASKS)
        db(raised.value.diag.message_hint.splitlines()[-1])
    assert reader.peek(masks=MASKS)[0]["new"] == MASKED_ANN
    with pytest.raises(psycopg2.errors.InsufficientPrivilege, match="pseudonym"):
        reader.peek(masks=MASKS, query="SELECT id, pseudonym(name) FROM users")


def test_a_mask_does_not_borrow_a_views_privileges(db, users):
    role = create_role(db)
    db(f"""{ANN}; CREATE VIEW initials AS SELECT id, left(name, 1) FROM users;
           GRANT SELECT ON initials TO {role}""")
    reader = db.session(role)

    assert len(snapshot(reader, "views", "initials", "masks", "*.id = value; *.name = 'x'")) == 1
    for mask in "password", "substr(value, 2)":
        with pytest.raises(psycopg2.errors.InsufficientPrivilege, match='table "public.users"'):
            snapshot(reader, "views", "initials", "masks", f"*.id = value; *.name = {mask}")


def test_a_subscriber_with_the_same_constraints_applies_it(db, users):
    schema = """CREATE TABLE people (email varchar(30) PRIMARY KEY, note text);
                CREATE TABLE posts (id int PRIMARY KEY, author varchar(30) REFERENCES people)"""
    role = create_role(db, filterdecode__masks="""*.id = value; people.email = fake_email(value);
                                                  posts.author = fake_email(value)""")
    db(f"""{schema}; CREATE PUBLICATION p FOR TABLE people, posts;
           GRANT EXECUTE ON FUNCTION filterdecode.fake_email TO {role}""")
    with Server(**SUBSCRIBER_SETTINGS) as other, Database(other) as target:
        target(schema)
        with Subscription(db, target, role, "p", create_slot=False, slot_name=users.name,
                          copy_data=False) as subscription:
            db("""INSERT INTO people VALUES ('a', 'secret'), ('b', 'secret'), ('c', 'secret');
                  UPDATE people SET email = 'd' WHERE email = 'a';
                  DELETE FROM people WHERE email = 'b'; INSERT INTO posts VALUES (1, 'd')""")
            subscription.catch_up()
        assert target("SELECT id, note FROM people LEFT JOIN posts ON author = email"
                      " ORDER BY id") == [(1, None), (None, None)]


@pytest.mark.skipif(MAJOR < 18, reason="virtual columns came with 18")
def test_a_virtual_column_has_its_own_mask(db, users):
    db("ALTER TABLE users ADD a text GENERATED ALWAYS AS (upper(name)),"
       " ADD b text GENERATED ALWAYS AS (upper(name)); " + ANN)

    [event] = users.read(masks=MASKS + "; users.a = scramble(value)")
    assert event["new"] == {**MASKED_ANN, "a": fake("scramble", "SECRET NAME"), "b": None}
    assert "secret" not in json.dumps(event).lower()
