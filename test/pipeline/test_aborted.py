"""Nothing is said of a large transaction that aborted before any of it was sent."""

import pytest

from harness.soak import FORMATS


@pytest.mark.parametrize("options", [*FORMATS.values(), {"proto_version": 2, "streaming": "on"}],
                         ids=[*FORMATS, "streaming"])
def test_an_aborted_transaction_with_subtransactions(db, options):
    """18 discards it early, and then reports its subtransactions as streamed ones."""
    db("CREATE TABLE t (id int PRIMARY KEY); SET logical_decoding_work_mem = '64kB'")
    slot = db.slot()
    db("""BEGIN; INSERT INTO t VALUES (0);
          SAVEPOINT a; INSERT INTO t VALUES (1); RELEASE a;
          INSERT INTO t SELECT generate_series(2, 5000); ROLLBACK""")
    db("INSERT INTO t VALUES (-7)")
    messages = [bytes(message) for message in slot.messages("get_binary", options)]

    assert b"-7" in b"".join(messages)
    kinds = [message[:1] for message in messages]
    assert b"A" not in kinds or b"S" in kinds
    assert b"4999" not in b"".join(messages) or "streaming" in options
