"""The text of option masks: how it may be written, and which line wins."""

import random

import psycopg2
import pytest

from harness.masks import fake

CLEAN = "users.id = value;\nusers.email = fake_email(value);\nusers.name = 'a;b';\n"
MASKED = {"id": 1, "email": fake("fake_email", "e"), "name": "a;b", "password": None}


@pytest.fixture
def row(db, users):
    """Gives one row as some masks make it."""
    db("INSERT INTO users VALUES (1, 'e', 'n', 'p')")
    return lambda masks: users.peek(masks=masks)[0]["new"]


def test_spellings_give_the_same_result(row):
    for masks in [
        CLEAN, CLEAN.replace("\n", "\r\n"), "-- note\r" + CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN, CLEAN.replace("\n", "\n\ufeff"), CLEAN.rstrip(";\n"),
        CLEAN.rstrip(";\n") + " -- it's the end; really", CLEAN.replace("\n", ""),
        CLEAN.upper().replace("A;B", "a;b"), CLEAN.replace(";\n", " ; -- don't; \"\n\n;"),
        CLEAN.replace("users.", '\tpublic . "users" . ').replace(" = ", "="),
        CLEAN.replace("= ", "=\n/* a /* nested; */ comment */ ").replace("value)", "(value))"),
        CLEAN.replace("'a;b'", "$x$a;b$x$"), CLEAN.replace("'a;b'", r"right(E'''\';a;b', 3)"),
        CLEAN.replace("fake_email(value)", "filterdecode.fake_email(value => users.email)"),
        CLEAN + CLEAN.upper().replace("A;B", "a;b"),
    ]:
        assert row(masks) == MASKED, masks


@pytest.mark.parametrize("text, sqlstate, message", [
    ("users.name = value\nusers.email = value", "42601", "line 5.*"),
    ("email = value", "42601", "must name a table and a column"),
    ("a.b.c.d = value", "42601", "more than three names"),
    ("users.email: value", "42601", '"=" was expected'),
    ("users.email = ;", "42601", "an expression was expected"),
    ("# a comment", "42601", 'a name or "\\*" was expected'),
    ('users."email = value', "42601", 'a name or "\\*" was expected'),
    ("users.email = 'x;", "42601", "unterminated"),
    ("users.email = $$x;", "42601", "unterminated"),
    ("/* users.email = NULL;", "42601", "unterminated"),
    ("users.email = fake email", "42601", "single expression"),
    ("users.email = ‘x’", "42703", "typographic quotes"),
    ("usres.email = NULL", "42P01", 'Perhaps you meant "users"'),
    ("users.emial = NULL", "42703", 'Perhaps you meant "email"'),
    ('users."Email" = NULL', "42703", "keeps its case"),
    ("pg_class.relname = NULL", "42P01", "does not exist"),
    ("pg_catalog.pg_class.relname = NULL", "42809", "cannot mask"),
    ("*.future = fake_emial(value)", "42883", 'Perhaps you meant "fake_email"'),
    ("users.email = random()", "0A000", "volatile function"),
    ("users.email = (SELECT 1)", "0A000", "subquery"),
    ("users.email = shift_date(value, 1, 1)", "42883", 'column "email"'),
    ("*.*mail = shift_date(value, 1, 1)", "42883", "a line of its own"),
    ("*.id = 'x'", "42702", "lines 3 and 4 are equally specific"),
    ("*.e* = NULL; *.*l = value", "42702", "equally specific"),
])
def test_an_error_gives_its_line(row, text, sqlstate, message):
    with pytest.raises(psycopg2.Error, match=message) as raised:
        row(f"-- Größe\r\n\n*.id = value;\n{text}")

    assert raised.value.pgcode == sqlstate
    assert f'option "masks", line {4 + text.count(chr(10))}' in raised.value.diag.context


def test_a_text_without_masks_is_refused(row):
    with pytest.raises(psycopg2.errors.InvalidParameterValue, match="is empty"):
        row("-- users.id = value;\n;")


def test_the_most_specific_line_wins(row):
    ranked = ["users.email", "p*.users.email", "*.users.email", "public.u*.email", "u*.email",
              "public.*.email", "*.email", "users.*mail", "u*s.e*a*l", "*.E*", "users.*", "u*.*",
              "*.*"]

    for first in range(len(ranked)):
        lines = [f"{names} = '{names}';" for names in ranked[first:]] + ["users.id = value;"]
        random.Random(first).shuffle(lines)
        assert row("".join(lines))["email"] == ranked[first]


def test_names_fold_and_quote_as_in_sql_but_patterns_ignore_case(db, users):
    db('''CREATE SCHEMA app; CREATE TABLE app.users (id int, "homePhone" text, "a*" text, ab text,
                                                     "A""B" text, value text, "Ab" text);
          INSERT INTO app.users VALUES (1, '', '', '', '', 'v', '')''')

    [event] = users.peek(masks='''users.* = value; *.*phone* = 'pattern'; *."a*" = 'star';
                                  *."A""B" = users.value; *."A"* = 'quoted'; *.value = value''')
    assert event["new"] == {"id": None, "homePhone": "pattern", "a*": "star", "ab": None,
                            'A"B': "v", "value": "v", "Ab": "quoted"}


def test_five_thousand_lines_are_read_and_too_many_refused(db, users):
    columns = [f"c{n}" for n in range(50)]
    for table in range(100):
        db(f"CREATE TABLE t{table} ({', '.join(f'{name} text' for name in columns)})")
    db("INSERT INTO t99 (c49) VALUES ('x')")
    masks = "".join(f"t{table}.{name} = fake_name(value);\n"
                    for table in range(100) for name in columns)

    assert users.peek(masks=masks)[0]["new"]["c49"] == fake("fake_name", "x")
    for masks in "*.*=1;" * 50_001, "*.* = value; --" + "x" * 2**20:
        with pytest.raises(psycopg2.errors.ProgramLimitExceeded):
            users.peek(masks=masks)
    with pytest.raises(psycopg2.OperationalError, match="stack depth"):
        users.peek(masks="*.* = " + "1+" * 200_000 + "1")


def test_damaged_texts_give_a_result_or_an_error_of_the_users(row):
    chance = random.Random(3)
    pieces = [*"'\";.*=$-/\\\r\n(),é\ufeff", "--", "/*", "*/", "E'", "$a$", "value", "DEFAULT"]
    outcomes = set()

    for _ in range(300):
        text = list(CLEAN)
        for _ in range(chance.randint(1, 3)):
            text[chance.randrange(len(text))] = chance.choice(pieces)
        try:
            assert row("".join(text))["password"] in (None, "p")
            outcomes.add("row")
        except IndexError:
            outcomes.add("withheld")
        except psycopg2.Error as error:
            outcomes.add(error.pgcode[:2])
    assert {"row", "42"} <= outcomes <= {"row", "withheld", "42", "22", "0A"}
