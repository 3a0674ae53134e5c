"""The draft that suggest_masks() makes of a schema in several naming styles."""

import json
import re
from pathlib import Path

import pytest

from harness.database import Database
from harness.masks import install

SCHEMA = (Path(__file__).parent / "clinic.sql").read_text()

# Secrets are made of 7531, or are a day in 1975.
ROWS = """
    INSERT INTO countries VALUES ('SE', 'Sweden');
    INSERT INTO users (id, email, username, encrypted_password, reset_password_token, first_name,
                       last_name, date_of_birth, gender, current_sign_in_ip, avatar, settings, bio,
                       country, invited_by, ssn, tags, created_at)
    SELECT n, n || 'x7531x@a.se', n || 'x7531x', 'x7531x', n || 'x7531x', 'x7531x', 'x7531x',
           '1975-03-01', 'other', '75.31.0.1', 'x7531x', '["x7531x"]', 'x7531x', 'SE', 1,
           n || 'x7531x', '{x7531x}', '2020-01-01' FROM generate_series(1, 50) n;
    INSERT INTO sessions VALUES ('x7531x', 1, 'x7531x');
    INSERT INTO subscribers VALUES ('x7531x@a.se', 'x7531x', gen_random_uuid());
    INSERT INTO deliveries VALUES ('x7531x@a.se', '2020-01-01', 'mail', 'sent');
    INSERT INTO products VALUES (1, 'A-1', 'Kettle', 'Boils water', 9, 'x7531x', '["x7531x"]');
    INSERT INTO orders VALUES (1, 'a', 1, 'paid', 'x7531x', 'x7531x', 'x7531x', 'x7531x', '7531',
                               'visa', 'x7531x');
    INSERT INTO order_items VALUES (1, 'a', 1, 2);
    INSERT INTO "Patient" VALUES ('p1', 'x7531x', 'x7531x', '1975-03-01', 'x7531x', '75.31.0.1',
                                  'x7531x', true, 'married', '{1}', 75.31, '(75.31,0)', 'x7531x',
                                  'x7531x');
    INSERT INTO "Visit" VALUES ('v1', 'p1', 'x7531x', 'x7531x');
    INSERT INTO hr.contractors VALUES (1, 'x7531x', 'x7531x', 'x7531x', 7531, 4, 7531, 7531,
                                       'x7531x', 'x7531x', 'OPS', 'x7531x', 'x7531x', 'x7531x')"""


@pytest.fixture
def draft(db):
    install(db)
    db(SCHEMA)
    return db.value("SELECT filterdecode.suggest_masks()")


def test_the_draft_passes_check(db, draft):
    assert db("SELECT DISTINCT status, problem FROM filterdecode.check('masks', %s)", draft) == [
        ("ok", None)]


def test_a_copy_with_the_same_constraints_takes_the_rows_and_has_no_secret(db, server, draft):
    db(ROWS)
    events = db.column("SELECT filterdecode.snapshot('masks', %s, 'values', 'text')", draft)
    assert len(events) == 60
    assert not re.search(r"x7531x|\b7,?531\b|75\.31|1975-03-01|married|other|\\x7837",
                         "".join(events))

    with Database(server) as copy:
        copy(SCHEMA + """; ALTER TABLE users ALTER search_name DROP EXPRESSION,
                                             ALTER name_length DROP EXPRESSION""")
        parents = ["countries", "users", "subscribers", "products", "orders_a"]
        for event in sorted(map(json.loads, events),
                            key=lambda event: [*parents, event["table"]].index(event["table"])):
            copy('INSERT INTO {schema}."{table}" VALUES %s'.format(**event),
                 tuple(event["new"].values()))
        assert copy("""SELECT p.name, qty, c.name, state FROM order_items
                       JOIN products p ON p.id = product_id JOIN orders o ON o.id = order_id
                       JOIN users u ON u.id = user_id JOIN countries c ON code = country,
                       "Visit" JOIN "Patient" ON "Patient".id = "patientId"
                    """) == [("Kettle", 2, "Sweden", "paid")]


def test_what_the_lines_say(draft):
    lines = {re.sub(" +", " ", line) for line in draft.splitlines()}

    assert lines >= {
        "users.email = fake_email(lower(value)); -- an email address",
        "users.email_status = value;",
        "users.phone_verified = value;",
        "users.date_of_birth = shift_date(value, 180, id); -- a date of birth or death",
        "users.name_length = NULL; -- generated from a hidden column",
        "users.settings = '{}'; -- review: jsonb that could be anything",
        "orders.gift_wrap = NULL; -- review: text that could be anything",
        "orders.shard = value; -- review: SHOWN, as the table is partitioned by it",
        "deliveries.sent_to = fake_email(value); -- keep it like subscribers.email;"
        " review: must pass a CHECK",
        "audit_log.id = value;",
        '"Patient"."clientIPAddress" = fake_ip(value); -- an IP address',
        "hr.emp_master.phone_id = value;",
        "hr.emp_master.fname = fake_first_name(value); -- a first name"}


@pytest.mark.parametrize("table, column, line", [
    ("cards", "number bigint", "NULL; -- review: in a sensitive table"),
    ("payslips", "gross numeric NOT NULL", "'0'; -- review: in a sensitive table"),
    ("resets", "code int", "NULL; -- review: a number that may identify someone"),
    ("t", "member_no int UNIQUE", "value; -- review: SHOWN, as it must stay distinct"),
    ("t", "response_code int", "value;"),
    ("t", "annual_pay numeric", "NULL; -- pay, or a measure of a person"),
    ("t", "last4 int", "NULL; -- a personal number"),
    ("t", "link_key uuid", "fake_uuid(value); -- a secret"),
    ("t", "from_address text", "fake_email(value); -- an email address"),
    ("t", "ssn char(11) REFERENCES citizens", "value; -- review: SHOWN, like citizens.ssn"),
    ("t", "city text, EXCLUDE (city WITH =)", "pseudonym(value); -- a town"),
    ("t", "city text) PARTITION BY LIST (city",
     "fake_city(value); -- a town; review: must fit its partition"),
    ("alembic_version", "version_num varchar(32) PRIMARY KEY", "value;"),
    ("django_migrations", "app text NOT NULL", "value;"),
    ("customer_migrations", "app text", "NULL; -- review: text that could be anything"),
])
def test_what_is_easily_overlooked(db, table, column, line):
    install(db)
    db(f"CREATE TABLE citizens (ssn char(11) PRIMARY KEY); CREATE TABLE {table} ({column})")
    draft = db.value("SELECT filterdecode.suggest_masks('tables', %s)", table)
    assert re.sub(" +", " ", draft.splitlines()[-1]) == f"{table}.{column.split()[0]} = {line}"


def test_options_choose_its_tables_and_it_needs_no_privilege(db, draft):
    db(f"CREATE ROLE {db.name}_user LOGIN")
    part = db.session(f"{db.name}_user").value(
        "SELECT filterdecode.suggest_masks('tables', 'countries, orders_a', 'masks', 'gone.x = 1')")

    assert set(re.findall(r"^(\w+)\.", part, re.M)) == {"countries", "orders"}
    assert set(part.splitlines()) < set(draft.splitlines())
