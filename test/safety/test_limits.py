"""Large rules, values and transactions work, or are refused clearly."""

import os
import re
from pathlib import Path

import pytest

from harness.brief import brief, refused
from harness.live import LiveStream
from harness.soak import SOAK

MIB = 1024 * 1024
not_under_valgrind = pytest.mark.skipif(os.environ.get("FILTERDECODE_CHECKER") == "valgrind",
                                        reason="valgrind distorts memory use and speed")


@pytest.fixture
def slot(db):
    db("CREATE TABLE t (v text); CREATE PUBLICATION t FOR TABLE t WITH (publish = 'insert')")
    db("SET log_min_error_statement = panic")  # keeps megabytes of options out of the log
    return db.slot()


def test_rule_text_is_limited_to_one_mebibyte_in_all(db, slot):
    db("INSERT INTO t VALUES ('a')")
    assert len(slot.peek(tables="t".ljust(MIB))) == 1
    with refused("54000"):
        slot.peek(tables="t".ljust(MIB + 1))
    db("SET filterdecode.publications = 't'")
    with refused("54000"):
        slot.peek(tables="t".ljust(MIB))


@pytest.mark.parametrize("option", ["tables", "publications"])
def test_a_list_is_limited_to_ten_thousand_names(db, slot, option):
    db("INSERT INTO t VALUES ('a')")
    assert len(slot.peek(**{option: ",".join(["t"] * 10_000)})) == 1
    with refused("54000", "10000"):
        slot.peek(**{option: ",".join(["t"] * 10_001)})


@pytest.mark.parametrize("name, value", [("x" * MIB, "on"), ("format", "x" * 2 * MIB),
                                         ("origin", "é" * 100_000), ("messages", "x" * MIB)],
                         ids=["name", "format", "choice", "boolean"])
def test_an_error_does_not_repeat_a_huge_option(slot, name, value):
    with pytest.raises(Exception) as refusal:
        slot.peek(**{name: value})
    assert refusal.value.pgcode == "22023" and len(str(refusal.value)) < 1000


def test_a_value_nested_past_the_stack_depth_can_be_skipped(db):
    db("CREATE TABLE t (v jsonb)")
    slot = db.slot()
    db("INSERT INTO t VALUES ((repeat('[', 5000) || repeat(']', 5000))::jsonb), ('1')")
    assert len(slot.messages("peek", {})) == 4
    db("SET max_stack_depth = '100kB'")
    with refused("54001", '"public.t"'):
        slot.read()
    assert brief(slot.read(on_error="skip")) == [("skipped", "t", "54001"), ("insert", "t", 1)]


def test_the_widest_table_and_one_without_columns(db):
    db(f"""CREATE TABLE wide ({', '.join(f'c{n} int DEFAULT {n}' for n in range(1600))});
           CREATE TABLE bare (); ALTER TABLE bare REPLICA IDENTITY FULL""")
    slot = db.slot()
    db("INSERT INTO wide DEFAULT VALUES; INSERT INTO bare DEFAULT VALUES; DELETE FROM bare")
    wide, insert, delete = slot.read()
    assert [wide["new"]] == db.result("TABLE wide")
    assert insert["new"] == delete["old"] == {}


def peak_memory(stream):
    status = Path(f"/proc/{stream.connection.get_backend_pid()}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status).group(1)) * 1024


@not_under_valgrind
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads memory use from /proc")
def test_a_transaction_of_large_values_streams_in_bounded_memory(db, slot):
    count, size = 40 * SOAK, 4 * MIB
    db(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '1MB'")
    with LiveStream(slot, batch="on") as stream:
        db("INSERT INTO t VALUES ('small')")
        stream.transaction()
        before = peak_memory(stream)
        db("CREATE TEMP TABLE source AS SELECT repeat('x', %s) v", size)
        db("INSERT INTO t SELECT v FROM source, generate_series(1, %s)", count)
        assert sum(len(message) // size for message in stream.messages()) == count
        assert peak_memory(stream) - before < 16 * size


@pytest.mark.skipif(SOAK == 1, reason="needs gigabytes of memory")
def test_an_event_of_a_gigabyte_is_refused(db, slot):
    db("INSERT INTO t VALUES (repeat(chr(1), 180000000)), ('next')")
    with refused("54000", '"public.t"'):
        slot.read()
    assert brief(slot.read(on_error="skip")) == [("skipped", "t", "54000"), ("insert", "t", "next")]


@not_under_valgrind
def test_a_long_stretch_with_nothing_to_send_does_not_time_out(db):
    """The costly filter makes the stretch outlast a timeout that a busy machine can keep."""
    timeout = "400ms" if SOAK == 1 else "150ms"
    db(f"""CREATE TABLE unpublished (id int); CREATE TABLE t (v text);
           CREATE PUBLICATION p FOR TABLE t WHERE (md5(lpad(v, 20000)) = '');
           ALTER DATABASE {db.name} SET wal_sender_timeout = '{timeout}'""")

    # The server calls no plugin and sends no keepalive while it spills this much.
    db(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '1MB'")
    slot = db.slot()
    db("""INSERT INTO unpublished SELECT generate_series(1, %s);
          INSERT INTO t SELECT generate_series(1, 10000)""", 100_000 * SOAK)
    end = db.value("SELECT pg_current_wal_flush_lsn()")
    db("TRUNCATE t")

    # A machine that stalls fails an attempt; a silent stretch fails them all.
    assert any(b'"truncate"' in slot.recvlogical(publications="p").stdout for _ in range(5))
    assert db.value("SELECT confirmed_flush_lsn >= %s FROM pg_replication_slots "
                    "WHERE slot_name = %s", end, slot.name)
