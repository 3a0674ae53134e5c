"""The masking functions, against fixed answers and an implementation in Python."""

import hashlib
import ipaddress
import random
import re
from datetime import timedelta

import psycopg2
import pytest

from harness.masks import FUNCTIONS, KEY, WORDS, days_shifted, fake, install, passes_luhn, siphash

# Copies hold these results, so they may never change.
ANSWERS = {
    "fake_card": "9999891050261607",
    "fake_city": "Slatestead",
    "fake_company": "Birchcrest Freight Ltd",
    "fake_email": "nils.hbxhzfl645yyb@example.com",
    "fake_first_name": "Mei",
    "fake_ip": "198.19.72.210",
    "fake_last_name": "Mason",
    "fake_name": "Colin Kaplan",
    "fake_phone": "+15285550143",
    "fake_street": "137 Applecross Way",
    "fake_text": "Corner there candle",
    "fake_username": "samir_psefwj4onufcs",
    "fake_uuid": "e6682e9a-e082-4e54-b96a-ef2f2823f239",
    "pseudonym": "9a6387798c7b8186cfba523e86ae58c6",
    "scramble": "Nhr Hdv, 12 Zsl Hl.",
}
WORDS_DIGEST = "a152ca53fef8034bda2eaa1c872a9077ab8ed2380536c9f5fadb7b6a9248f11c"


@pytest.fixture
def db(db):
    install(db)
    db("SET search_path = public, filterdecode")
    return db


@pytest.mark.parametrize("length, digest", [
    (0, "a3817f04ba25a8e66df67214c7550293"), (1, "da87c1d86b99af44347659119b22fc45"),
    (15, "5493e99933b0a8117e08ec0f97cfc3d9"), (63, "5150d1772f50834a503e069a973fbd7c")])
def test_the_python_hash_gives_siphashs_test_vectors(length, digest):
    """As does "openssl mac SIPHASH"."""
    assert siphash(KEY, bytes(range(length))).hex() == digest


def test_results_never_change(db):
    results = {name: db.value(f"SELECT {name}('Ann Lee, 42 Elm St.')") for name in FUNCTIONS}

    assert results == ANSWERS
    assert db.value("SELECT shift_date(date '2000-01-01', 30, 7)::text") == "2000-01-08"
    assert hashlib.sha256(repr(WORDS).encode()).hexdigest() == WORDS_DIGEST


def test_results_equal_those_in_python(db):
    chance = random.Random(1)
    values = ["".join(chance.choices("abXY019 :.@-é荷📦", k=length)) for length in [*range(70), 300]]

    for name in FUNCTIONS:
        assert db.column(f"SELECT {name}(v) FROM unnest(%s) v", [*values, None]) == [
            *(fake(name, value) for value in values), None], name


def test_results_can_reach_nobody(db):
    rows = db("""SELECT fake_email(v), fake_phone(v), fake_card(v), fake_ip(v), fake_ip(v || ':')
                 FROM generate_series(1, 2000) n, CAST(n AS text) v""")

    assert len({row[0] for row in rows}) == 2000
    for email, phone, card, v4, v6 in rows:
        assert re.fullmatch(r"[a-z]+\.[a-z2-7]{13}@example\.com", email) and len(email) <= 33
        assert re.fullmatch(r"\+1[2-7](?!11)\d\d55501\d\d", phone)
        assert re.fullmatch(r"9999\d{12}", card) and passes_luhn(card)
        assert ipaddress.ip_address(v4) in ipaddress.ip_network("198.18.0.0/15")
        assert ipaddress.ip_address(v6) in ipaddress.ip_network("2001:db8::/32")


def test_a_uuid_or_an_address_gives_what_its_text_gives(db):
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

    assert db.value("SELECT fake_uuid(%s::uuid)::text", uuid) == fake("fake_uuid", uuid)
    for address, bits in ("10.1.2.3", 32), ("10.1.2.3", 24), ("fe80::1", 64):
        assert db.value("SELECT fake_ip(%s::inet)::text", f"{address}/{bits}") == (
            f"{fake('fake_ip', address)}/{bits}")


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_shift_date_moves_by_the_seed(db, kind):
    db("SET TimeZone = 'Europe/Berlin'")
    value = f"'2024-03-30 12:00'::{kind}"

    for seed in "7", "-7", "'ann'::text", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid":
        [(before, after, text)] = db(f"SELECT {value}, shift_date({value}, 90, {seed}),"
                                     f" ({seed})::text")
        assert after - before == timedelta(days_shifted(90, text))
    assert db.value(f"SELECT shift_date('infinity'::{kind}, 9, 1)::text") == "infinity"


def test_shift_date_always_moves_and_stays_in_bounds(db):
    assert db.column("""SELECT DISTINCT shift_date(date '2000-01-10', 2, n) - date '2000-01-10'
                        FROM generate_series(1, 200) n ORDER BY 1""") == [-2, -1, 1, 2]


@pytest.mark.parametrize("call, result", [
    ("'4000123412341234', 0, '****', 4", "****1234"), ("'Größe荷物', 3, '…', 1", "Grö…物"),
    ("'1234', 2, '*', 2", "*"), ("'abc', 2147483647, '*', 2147483647", "*"),
    ("'abc', 0, '', 0", ""), ("NULL, 1, '*', 1", None)])
def test_partial(db, call, result):
    assert db.value(f"SELECT partial({call})") == result


@pytest.mark.parametrize("call", [
    "partial('abc', -1, '*', 0)", "shift_date(date '2000-01-01', 0, 1)",
    "shift_date(date '4714-11-24 BC', 2147483647, n)", "shift_date(now(), 2147483647, n)"])
def test_bad_arguments_are_data_errors(db, call):
    with pytest.raises(psycopg2.DataError):
        db(f"SELECT {call} FROM generate_series(1, 20) n")
