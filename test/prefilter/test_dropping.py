"""What the prefilter drops and what it keeps. The SELECT says what must come."""

import io

import pytest

from harness.both_ways import both_ways, read_copy, same_with_less_work
from harness.feeds import set_feed
from harness.protocol import Walsender, flush_wal

SEVEN = {"row_filter": "tenant = 7"}
MIXED = "INSERT INTO t SELECT nextval('ids'), g % 50, '' FROM generate_series(1, 1000) g"

TYPED = """
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN code AS varchar(8);
CREATE TABLE typed (gone int, id int, name text, small int2, big int8, flag bool, day date,
                    stamp timestamptz, token uuid, mood mood, code code, ratio float8);
ALTER TABLE typed DROP gone, REPLICA IDENTITY FULL;
"""
TYPED_ROWS = """
INSERT INTO typed
SELECT g, nullif(repeat('é', g % 4 * 40) || g % 5, '0'), nullif(g % 9 - 4, 1),
       (g % 7 - 3) * 3074457345618258602, nullif(g % 3, 2) = 0, '2026-01-01'::date + g % 20,
       '2026-01-01'::timestamptz + g * interval '1 h', md5((g % 6)::text)::uuid,
       (enum_range(NULL::mood))[g % 4], 'c' || g % 8, g % 10
FROM generate_series(1, 300) g
"""
SIMPLE = [
    "id = 7", "7 = id", "id < 9", "9 >= id", "id > 290", "id BETWEEN 40 AND 50", "NOT id <= 280",
    "id = 4294967303", "id IN (300, 1, 77, NULL)", "small = -4", "small < -3::bigint",
    "small IS NULL", "small NOT IN (-4, -3, -2, 0, 2, 3)",
    "big = -9223372036854775806", "big > 9223372036854775807", "big >= 9223372036854775806",
    "big < (-9223372036854775807 - 1)", "flag", "NOT flag", "flag IS FALSE", "flag IS NULL",
    "day = '2026-01-03'", "day >= '2026-01-19'", "stamp < '2026-01-02 00:00+00'",
    "token = md5('3')::uuid", "token IN (md5('1')::uuid, md5('9')::uuid)", "mood = 'sad'",
    "mood NOT IN ('sad', 'glad')", "name = '4'", "name = repeat('é', 120) || '2'",
    "name IN ('1', '2', '')", "name IS NULL", "code = 'c3'", "code <> 'c3' AND id < 50",
    "id = 1 OR id = 2 OR (flag AND small = 0) OR code IN ('c1')",
    "ratio < 5 AND id < 50", "id < 50 AND 100 / (id - 200) = 0", "id < 0 AND false",
]
NOT_SIMPLE = [
    "id % 50 = 0", "id = 1 OR ratio = 2", "mood < 'fine'", "name < '2'", "id = small",
    "day < '2026-01-03 12:00'::timestamp", "small <> ALL ('{}')", "id < ANY ('{3, 9}')",
    "id % 2 = 0 AND id < 50", "small NOT IN (1, NULL)",
]


def test_each_kind_of_condition(db):
    db(TYPED)
    slot = db.slot()
    db(TYPED_ROWS)
    whole = read_copy(slot, prefilter="off").replayed_bytes
    for condition in SIMPLE + NOT_SIMPLE:
        query = f"SELECT id FROM typed WHERE {condition}"
        reading = read_copy(slot, prefilter="on", query=query)
        assert reading.error is None
        rows = db.result(query)
        assert [event["new"] for event in reading.events] == rows, condition
        assert reading.counts == {"typed": (len(rows), 300 - len(rows), 0)}
        assert (reading.replayed_bytes < 0.5 * whole) == (condition in SIMPLE), condition


def test_a_collation_that_equates_different_bytes_is_left_to_the_stream(db):
    if not db("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"):
        pytest.skip("the server lacks ICU")
    db("""CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = off);
          CREATE TABLE people (name text COLLATE blind)""")
    slot = db.slot()
    db("INSERT INTO people SELECT 'ANN' FROM generate_series(1, 50)")
    _, on = both_ways(slot, query="SELECT * FROM people WHERE name = 'ann'", actions="insert")
    assert len(on.events) == 50


def test_every_source_of_rules(db):
    db("""CREATE TABLE other (id int PRIMARY KEY);
          CREATE VIEW seven AS SELECT * FROM t WHERE tenant = 7;
          CREATE PUBLICATION seven FOR TABLE t WHERE (tenant = 7);
          CREATE SCHEMA many""")
    for tenant in range(7, 2000, 20):
        db(f"CREATE VIEW many.v{tenant} AS SELECT * FROM t WHERE tenant = {tenant} AND id > 0")
    set_feed(db, "seven", views="seven", masks="t.* = value; t.body = NULL")
    slot = db.slot()
    db(MIXED)
    db("INSERT INTO other SELECT generate_series(1, 1000)")
    for options, sent in [
            ({"query": "SELECT id, tenant FROM t WHERE tenant = 7"}, 20),
            ({"views": "seven"}, 20), ({"views": "many.*"}, 60), ({"publications": "seven"}, 20),
            ({"feed": "seven"}, 20), ({"tables": "t", **SEVEN}, 20), ({"actions": "delete"}, 0),
            ({"exclude_tables": "other", "route_by": "id", **SEVEN}, 20),
            ({"proto_version": 1, "views": "seven"}, 20),
            ({"format-version": 2, "filter-tables": "public.other", **SEVEN}, 20)]:
        assert same_with_less_work(slot, 0.12, **options).counts["t"] == (sent, 1000 - sent, 0)


def test_a_first_large_transaction_is_not_spilled(db):
    slot = db.slot()
    db("SELECT fill(3000, 1), fill(1, 7), fill(3000, 1)")
    off, on = both_ways(slot, **SEVEN)
    assert len(on.events) == 1
    assert off.spilled_bytes > 0 and on.spilled_bytes == 0


def test_a_slot_that_gets_its_feed_in_mid_stream(db):
    slot = db.slot()
    with Walsender(slot, prefilter="on", settings="-c logical_decoding_work_mem=64kB") as walsender:
        db("SELECT fill(1, 1)")
        walsender.read_up_to(flush_wal(db))
        set_feed(db, slot.name, **SEVEN)
        db("SELECT fill(6000, 1), fill(1, 7)")
        walsender.read_up_to(flush_wal(db))
        assert sum(data.count(b'"insert"') for _, data in walsender.messages) == 2
    slot.wait_until_idle()
    assert db("SELECT total_txns > 0, spill_bytes FROM pg_stat_replication_slots"
              " WHERE slot_name = %s", slot.name) == [(True, 0)]


def test_copy(db):
    slot = db.slot()
    rows = "".join(f"{n}\t{7 if n % 2500 == 0 else 1}\t{'x' * 100}\n" for n in range(1, 5001))
    db.connection.cursor().copy_from(io.StringIO(rows), "t")
    reading = same_with_less_work(slot, 0.2, **SEVEN)
    assert [event["new"]["id"] for event in reading.events] == [2500, 5000]


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_updates_and_deletes_go_only_if_both_rows_fail(db, identity):
    db(f"ALTER TABLE t REPLICA IDENTITY {identity}; {MIXED}")
    slot = db.slot()
    db("""UPDATE t SET body = 'changed';
          UPDATE t SET tenant = tenant + 1;
          DELETE FROM t""")
    reading = same_with_less_work(slot, 0.1, **SEVEN)
    assert sorted(event["op"] for event in reading.events) == (
        ["delete"] * 40 + ["insert"] * 20 + ["update"] * 20)


@pytest.mark.parametrize("change, options", [
    ("UPDATE t SET body = 'b'", {"row_filter": "body = 'none'"}),
    ("DELETE FROM t", {"row_filter": "body = 'none'"}),
    ("ALTER TABLE t REPLICA IDENTITY NOTHING; COMMIT; DELETE FROM t", SEVEN),
    ("SELECT fill(50, 0)", {"row_filter": "1 / tenant = 1 AND tenant = 7"}),
])
def test_a_row_that_would_be_rejected_is_kept(db, change, options):
    db("SELECT fill(50, 1)")
    slot = db.slot()
    db(change)
    _, on = both_ways(slot, on_error="skip", **options)
    assert on.counts == {"t": (0, 0, 50)}
    assert both_ways(slot, **options)[1].error


def test_with_upsert_a_row_that_fails_is_still_a_delete(db):
    db("SELECT fill(50, 1)")
    slot = db.slot()
    db("UPDATE t SET body = 'b'")
    _, on = both_ways(slot, row_filter="body = ''", upsert="on")
    assert [event["op"] for event in on.events] == ["delete"] * 50


def test_values_that_are_compressed_out_of_line_or_added_later(db):
    db("""CREATE TABLE docs (id int, packed text, far text);
          ALTER TABLE docs REPLICA IDENTITY FULL, ALTER far SET STORAGE EXTERNAL;
          INSERT INTO docs SELECT g, repeat('p', 3000), repeat('f', 3000)
              FROM generate_series(1, 30) g;
          ALTER TABLE docs ADD added int DEFAULT 5""")
    slot = db.slot()
    db("UPDATE docs SET id = -id; DELETE FROM docs")
    for condition in "packed = repeat('p', 3000)", "far = repeat('f', 3000)", "added = 5":
        _, on = both_ways(slot, query=f"SELECT id FROM docs WHERE {condition}")
        assert on.counts == {"docs": (60, 0, 0)}


def test_an_old_row_that_is_longer_than_a_page(db):
    db("ALTER TABLE t REPLICA IDENTITY FULL")
    db("SELECT fill(600, 1, repeat('x', 20000)), fill(2, 7, repeat('y', 20000))")
    slot = db.slot()
    db("DELETE FROM t")
    reading = same_with_less_work(slot, 0.1, **SEVEN)
    assert [event["old"]["body"] for event in reading.events] == ["y" * 20000] * 2


def test_the_deletes_of_toast_chunks_go(db):
    db("SELECT fill(100, 1, repeat('x', 20000))")
    slot = db.slot()
    db("DELETE FROM t")
    assert same_with_less_work(slot, 0.1, **SEVEN).counts == {"t": (0, 100, 0)}


def test_the_rows_of_related_tables_are_kept_even_if_they_are_not_streamed(db):
    db("""CREATE TABLE tenants (id int PRIMARY KEY, plan text);
          CREATE TABLE items (id int PRIMARY KEY, tenant int REFERENCES tenants)""")
    slot = db.slot()
    db("SELECT fill(3000, 1)")
    db("""INSERT INTO tenants SELECT g, CASE g % 10 WHEN 0 THEN 'free' END
              FROM generate_series(1, 100) g""")
    db("SELECT fill(100, 1); INSERT INTO items SELECT g, g FROM generate_series(1, 100) g")
    reading = same_with_less_work(slot, 0.2, root="tenants", row_filter="plan = 'free'",
                                  tables="items", actions="insert")
    assert [event["new"]["id"] for event in reading.events] == list(range(10, 101, 10))


def one_row_transactions(db):
    db("""DO $$ BEGIN FOR n IN 1..400 LOOP
              PERFORM fill(1, CASE WHEN n % 100 = 0 THEN 7 ELSE 1 END);
              BEGIN PERFORM fill(2, 1); EXCEPTION WHEN OTHERS THEN END;
              BEGIN PERFORM fill(3, 1); RAISE 'undone'; EXCEPTION WHEN OTHERS THEN END;
              IF n % 10 = 5 THEN ROLLBACK; ELSE COMMIT; END IF;
          END LOOP; END $$""")


def test_a_transaction_that_is_left_empty_is_counted_but_not_replayed(db):
    slot = db.slot()
    one_row_transactions(db)
    _, on = both_ways(slot, **SEVEN)
    assert on.counts == {"t": (4, db.value("SELECT count(*) FROM t WHERE tenant <> 7"), 0)}
    assert on.replayed_transactions < 12


def test_a_format_that_shows_empty_transactions_still_gets_them(db):
    slot = db.slot()
    one_row_transactions(db)
    _, on = both_ways(slot, **{"format-version": 2}, **SEVEN)
    assert sum(data == b'{"action":"B"}' for _, data in on.messages) >= 360


def test_messages_truncates_and_resyncs_are_kept(db):
    slot = db.slot()
    db("SELECT fill(500, 1)")
    db("SELECT fill(50, 1), pg_logical_emit_message(true, 'note', 'x')")
    db("SELECT fill(20, 7)")
    db("SELECT filterdecode.resync(%s, 't')", slot.name)
    db("SELECT fill(50, 1); ALTER TABLE t ALTER id TYPE bigint USING -id")
    db("SELECT fill(50, 1); TRUNCATE t; SELECT fill(20, 7)")
    off, on = (slot.peek(prefilter=value, messages="on", include_schema="on", **SEVEN)
               for value in ("off", "on"))
    assert on == off
    ops = [event["op"] for event in on]
    assert (ops.count("insert"), ops.count("truncate"), ops.count("message")) == (80, 3, 1)


@pytest.mark.parametrize("options", [{"publication_names": "seven"},
                                     {"row_filter": "tenant = 7", "streaming": "on"}])
def test_it_stands_aside_where_the_output_depends_on_what_was_decoded(db, options):
    db("CREATE PUBLICATION seven FOR TABLE t WHERE (tenant = 7)")
    slot = db.slot()
    db(MIXED)
    off, on = both_ways(slot, proto_version=2, **options)
    assert on.replayed_bytes == off.replayed_bytes > 0
