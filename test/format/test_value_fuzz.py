"""The hand-written encoders give the very text that the server does."""

import json

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from harness.database import Database
from harness.soak import SOAK

fuzz = settings(max_examples=8 * SOAK, derandomize=True, deadline=None, database=None,
                suppress_health_check=list(HealthCheck))

TYPES = ["text", "bytea", "numeric", "int8", "float4", "float8", "date", "time", "timestamp",
         "timestamptz", "uuid", "json", "jsonb"]
USECS_PER_DAY = 86_400_000_000


class Encoder:
    def __init__(self, db):
        self.db = db
        for name in TYPES:
            # The padding moves short values through every alignment.
            db(f"CREATE TABLE of_{name} (padding text, v {name})")
        self.slot = db.slot()

    def encode(self, type_name, source, *args, answer="to_json(v)::text"):
        """Pairs of our text and the server's, for the values that the query gives."""
        expected = self.db.column(
            f"""INSERT INTO of_{type_name}
                SELECT repeat('p', (row_number() OVER () %% 8)::int), v::{type_name}
                FROM ({source}) source (v), (SELECT %s) one RETURNING {answer}""", *args, 1)
        lines = self.slot.messages("get", {})[1:-1]
        assert len(lines) == len(expected) > 0
        return zip([line.partition(',"v":')[2][:-2] for line in lines], expected)

    def check(self, type_name, source, *args, **options):
        for ours, theirs in self.encode(type_name, source, *args, **options):
            assert ours == theirs

    def check_literals(self, type_name, literals, **options):
        self.check(type_name, "SELECT unnest(%s::text[])", literals, **options)


@pytest.fixture(scope="module")
def encoder(server):
    with Database(server) as db:
        yield Encoder(db)


def batches(values):
    return st.lists(values, min_size=20, max_size=40)


characters = st.one_of(st.sampled_from('"\\\n\x01\x1f \x7fé😀'),
                       st.characters(min_codepoint=1, blacklist_categories=["Cs"]))
texts = st.lists(st.one_of(characters, st.integers(0, 40).map("x".__mul__)),
                 max_size=8).map("".join)
digits = st.lists(st.sampled_from(["0", "0000", "9999", "1", "5", "37"]), min_size=1,
                  max_size=8).map("".join)
numerics = st.builds("{}{}.{}e{}".format, st.sampled_from(["", "-"]), digits, digits,
                     st.one_of(st.integers(-8, 8), st.integers(-300, 300)))
documents = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), texts,
              st.floats(allow_nan=False, allow_infinity=False)),
    lambda inner: st.one_of(st.lists(inner, max_size=4), st.dictionaries(texts, inner, max_size=4)),
    max_leaves=8)


def test_an_escape_at_every_place_in_a_string_of_every_length(encoder):
    encoder.check("text", """
        SELECT overlay(left(repeat('abcdefg', 10), length) PLACING odd FROM place)
        FROM generate_series(0, 70) length, generate_series(1, length + 1) place,
            unnest(%s::text[]) odd""", ["", '"', "\x1f", "é"])


def test_every_byte_in_short_and_long_strings(encoder):
    encoder.check("text", """SELECT repeat('x', length) || chr(code) || repeat('y', length)
                             FROM generate_series(1, 300) code, unnest('{0,5,9,40}'::int[]) length
                          """)


def test_strings_around_the_size_of_a_stretch(encoder):
    encoder.check("text", """SELECT left(repeat(unit, 9000), length)
                             FROM unnest('{4095,4096,4097,4127,4128,8191,8192,8193}'::int[]) length,
                                 unnest(%s::text[]) unit""", ["x", "\x01", 'ab"', "😀\\"])


@fuzz
@given(batches(texts))
def test_strings(encoder, values):
    encoder.check_literals("text", values)


@fuzz
@given(batches(st.binary(max_size=200)))
def test_bytes(encoder, values):
    encoder.check_literals("bytea", ["\\x" + value.hex() for value in values])


def test_integers_around_every_power_of_ten(encoder):
    encoder.check_literals("int8", [str(sign * (10 ** power + step)) for power in range(19)
                                    for step in (-1, 0, 1) for sign in (1, -1)])


def test_numerics_of_every_weight_and_scale(encoder):
    encoder.check("numeric", """SELECT round((mantissa || 'e' || power)::numeric, scale)
                                FROM unnest('{1,-9.0807}'::text[]) mantissa,
                                    generate_series(-70, 70) power,
                                    unnest('{0,1,2,3,4,5,63,64,70}'::int[]) scale""")
    encoder.check_literals("numeric", ["9" * 131072 + "." + "9" * 16383, "1e131071", "-1e-16383"])


@fuzz
@given(batches(numerics))
def test_numerics(encoder, values):
    encoder.check_literals("numeric", values)


@fuzz
@given(batches(st.floats(width=32)), batches(st.floats()))
def test_floats(encoder, singles, doubles):
    answer = "CASE WHEN v = 0 THEN '0' ELSE to_json(v)::text END"  # jsonb has no -0
    encoder.check_literals("float4", list(map(repr, singles)), answer=answer)
    encoder.check_literals("float8", list(map(repr, doubles)), answer=answer)


def test_days_around_leap_years_and_the_ends_of_four_digit_years(encoder):
    for type_name in ("date", "timestamp", "timestamptz"):
        encoder.check(type_name, """
            SELECT start + step FROM generate_series(-3, 370) step, unnest(
                '{0001-01-01,1900-01-01,2000-01-01,9999-01-01}'::date[]) start""")


times = st.builds(lambda micros, unit: micros // unit * unit, st.integers(0, USECS_PER_DAY),
                  st.sampled_from([10 ** power for power in range(8)]))
days = st.one_of(st.integers(-800_000, 3_000_000), st.integers(-2_451_545, 106_000_000))


@fuzz
@given(batches(st.tuples(days, times)))
def test_dates_and_times(encoder, moments):
    arguments = list(map(list, zip(*moments)))
    source = "FROM unnest(%s::int[], %s::bigint[]) moment (days, micros)"
    day, time = "date '2000-01-01' + days", "micros * interval '1 microsecond'"
    encoder.check("date", f"SELECT {day} {source}", *arguments)
    encoder.check("time", f"SELECT {time} {source}", *arguments)
    encoder.check("timestamp", f"SELECT {day} + {time} {source}", *arguments)
    encoder.check("timestamptz", f"SELECT {day} + {time} {source}", *arguments)


@fuzz
@given(batches(st.binary(min_size=16, max_size=16)))
def test_uuids(encoder, values):
    encoder.check_literals("uuid", [value.hex() for value in values])


def compact(text):
    """Without the white space between tokens, by a method unlike the encoder's."""
    pieces, decoder, done = [], json.JSONDecoder(), 0
    while (quote := text.find('"', done)) >= 0:
        _, end = decoder.raw_decode(text, quote)
        pieces += text[done:quote].split() + [text[quote:end]]
        done = end
    return "".join(pieces + text[done:].split())


@fuzz
@given(st.lists(documents, min_size=5, max_size=15), st.sampled_from([None, 1, "\t", "\r"]),
       st.booleans())
def test_documents(encoder, values, indent, only_ascii):
    literals = [json.dumps(value, indent=indent, ensure_ascii=only_ascii) for value in values]
    for type_name in ("json", "jsonb"):
        for ours, theirs in encoder.encode(type_name, "SELECT unnest(%s::text[])", literals):
            assert ours == compact(theirs)


def test_jsonb_containers_of_every_size(encoder):
    """Every 32nd child stores an offset where the others store a length."""
    source = """SELECT (SELECT {} FROM generate_series(1, size) n, LATERAL (SELECT (ARRAY[
                    to_jsonb(repeat('s', n %% 7)), to_jsonb(n / 8.0), 'null', 'true',
                    jsonb_build_array(n, 'a')])[n %% 5 + 1]) child (child))
                FROM generate_series(1, 100) size"""
    for aggregate in ("jsonb_agg(child)", "jsonb_object_agg(repeat('k', n %% 4) || n, child)"):
        for ours, theirs in encoder.encode("jsonb", source.format(aggregate)):
            assert ours == compact(theirs)
