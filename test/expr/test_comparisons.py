"""A plain comparison bypasses the expression interpreter, and must agree with it."""

import random

import pytest

VALUES = {
    "int2": ["-32768", "-1", "0", "7"],
    "int8": ["-9223372036854775808", "0", "7", "4294967303"],
    "float8": ["-Infinity", "-0", "0", "1.5", "NaN"],
    "text": ["", "A", "a", "a ", "é", "long" * 2000],
    "bpchar": ["", "a", "a ", "b"],
    "uuid": ["0" * 32, "0" * 31 + "1", "f" * 32],
    "timestamptz": ["-infinity", "2026-01-01 00:00+00", "2026-01-01 01:00+01", "2027-01-01"],
    "bool": ["f", "t"],
}


@pytest.mark.parametrize("kind", VALUES)
def test_direct_and_interpreted_comparisons_equal_the_select(db, kind):
    db(f"CREATE TABLE t (id serial PRIMARY KEY, v {kind})")
    slot, chance = db.slot(), random.Random(kind)
    db(f"INSERT INTO t (v) SELECT unnest(%s::text[])::{kind}", VALUES[kind] + [None])
    for operator in ["=", "<>", "<", "<=", ">", ">="] * 3:
        comparison = f"v {operator} '{chance.choice(VALUES[kind])}'"
        for query in (f"SELECT id FROM t WHERE {comparison}",
                      f"SELECT id FROM t WHERE ({comparison}) IS TRUE",
                      f"SELECT id, {comparison} AS result FROM t"):
            assert [event["new"] for event in slot.peek(query=query)] == db.result(query), query
