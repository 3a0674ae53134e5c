"""Only an error that data can cause is blamed on a row; any other stops the stream."""

import psycopg2
import pytest

from harness.brief import brief


def test_an_internal_error_is_never_skipped(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, kind "char")""")
    slot = db.slot()
    db("INSERT INTO t VALUES (0, '?')")

    assert brief(slot.peek(row_filter="1 / id = 1", on_error="skip")) == [("skipped", "t", "22012")]
    with pytest.raises(psycopg2.errors.InternalError_):
        slot.peek(row_filter="acldefault(kind, 10) IS NULL", on_error="skip")
