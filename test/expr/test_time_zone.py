"""Option time-zone, and literals that the reader's own SQL would read otherwise."""

import psycopg2
import pytest

from harness.database import parse_json

BERLIN = "Europe/Berlin"


@pytest.fixture
def slot(db):
    db("""CREATE TABLE t (id int PRIMARY KEY, at timestamptz, d date, clock timetz);
          ALTER TABLE t REPLICA IDENTITY FULL;
          CREATE VIEW days AS SELECT id, at::date AS day FROM t""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, '2025-12-31 23:30+00', '2026-01-15', '12:00+01')")
    return slot


def reader_with(db, how, setting):
    """A session that has the setting from its database, or from SET."""
    if how == "database":
        db(f"ALTER DATABASE {db.name} SET {setting}")
    reader = db.session()
    if how == "session":
        reader(f"SET {setting}")
    return reader


def test_values_are_printed_in_utc_whatever_the_zone(slot):
    [event] = slot.read(query="SELECT id, at, date_trunc('day', at) AS day FROM t",
                        time_zone=BERLIN)
    assert event["new"] == {"id": 1, "at": "2025-12-31T23:30:00+00:00",
                            "day": "2025-12-31T23:00:00+00:00"}


@pytest.mark.parametrize("zone", ["+2", "-5.5", "utc", "EST5EDT", "<+03>-3"])
def test_the_option_is_read_as_the_setting_is(db, slot, zone):
    query = "SELECT id, at::text FROM t"
    [event] = slot.read(query=query, time_zone=zone)
    assert db.value("SHOW TimeZone") == "UTC"
    db("SET TimeZone = %s", zone)
    assert [event["new"]] == db.result(query)


@pytest.mark.parametrize("query", [
    "SELECT at AT TIME ZONE 'IST', timestamptz '2026-01-01 IST' FROM t",
    "SELECT (at AT TIME ZONE 'IST')::date + 1 / (id - 1) FROM t",
], ids=["success", "error"])
@pytest.mark.parametrize("setting", ["timezone_abbreviations = 'India'",
                                     "TimeZone = 'Asia/Kolkata'"])
def test_the_session_is_left_as_it_was(db, slot, query, setting):
    probe = "SELECT timestamptz '2026-01-01 IST'::text, current_setting('lock_timeout')"
    db(f"SET {setting}")
    before = db(probe)
    assert len(slot.peek(query=query, time_zone=BERLIN, on_error="skip")) == 1
    assert db(probe) == before


@pytest.mark.parametrize("how", ["database", "session"])
def test_a_rule_that_depends_on_an_unnamed_zone_warns_once(db, slot, how):
    reader = reader_with(db, how, f"TimeZone = '{BERLIN}'")
    slot = slot.through(reader)
    for rule in ({"row_filter": "at >= '2026-01-01'"}, {"views": "days"},
                 {"row_filter": "at::date = '2026-01-01' AND at > '2026-01-01'"}):
        in_utc = slot.peek(**rule)
        [warning] = reader.take_warnings()
        assert f'Set option "time-zone" to "{BERLIN}"' in warning
        assert slot.peek(time_zone="UTC", **rule) == in_utc
        assert slot.peek(time_zone=BERLIN, **rule) != in_utc
        assert reader.take_warnings() == []

    slot.peek(row_filter="at > '2026-01-01 00:00+01' AND (at AT TIME ZONE 'UTC')::date > d")
    assert reader.take_warnings() == []


@pytest.mark.parametrize("how", ["database", "session"])
def test_a_date_that_depends_on_the_date_order_is_refused(db, slot, how):
    assert len(slot.peek(row_filter="d >= '01/02/2026'")) == 1
    reader = reader_with(db, how, "DateStyle = 'ISO, DMY'")
    for predicate in ("d >= '01/02/2026'", "d >= '13/02/2026'", "d = ANY ('{1.2.2026}')"):
        with pytest.raises(psycopg2.errors.InvalidDatetimeFormat, match="YYYY-MM-DD"):
            slot.through(reader).peek(row_filter=predicate)
    assert slot.through(reader).peek(row_filter="d >= '2026-02-01' OR d = '1 Feb 2026'") == []
    assert reader.value("SELECT '01/02/2026'::date::text") == "2026-02-01"


def test_only_the_settings_in_effect_count(db, slot):
    db(f"""ALTER DATABASE {db.name} SET TimeZone = '{BERLIN}';
           ALTER DATABASE {db.name} SET DateStyle = 'ISO, DMY'""")
    reader = db.session()
    reader("SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY'")
    assert len(slot.through(reader).peek(row_filter="at::date < '01/02/2026'")) == 1
    assert reader.take_warnings() == []


def test_a_time_whose_offset_changes_with_the_season_is_refused(slot):
    with pytest.raises(psycopg2.errors.FeatureNotSupported, match="Write out the offset"):
        slot.peek(row_filter="clock = '12:00'", time_zone=BERLIN)
    assert len(slot.peek(row_filter="clock = '12:00+01'", time_zone=BERLIN)) == 1


@pytest.mark.parametrize("predicate", [
    "at >= date '2026-01-01'", "at >= date '2026-01-01'::timestamptz", "at::date = '2026-01-01'",
    "at < timestamp '2025-12-31 12:00' OR id = 1", "at >= to_timestamp('2026', 'YYYY')",
    "at = ANY ('{2026-01-01, 2026-01-02}'::date[])", "(at, id) >= (date '2026-01-01', 0)",
    "id < 9 AND timestamptz '2026-01-01' = ANY ('{2026-01-01, 2026-01-02}'::date[])",
    "timestamptz '2026-01-01' IS NOT DISTINCT FROM date '2026-01-01'"])
@pytest.mark.parametrize("zone", ["UTC", BERLIN])
def test_a_snapshot_equals_the_select_despite_indexes_and_partitions(db, predicate, zone):
    db("""CREATE EXTENSION filterdecode;
          CREATE TABLE t (id int, at timestamptz) PARTITION BY RANGE (at);
          CREATE TABLE old PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('2026-01-01');
          CREATE TABLE new PARTITION OF t DEFAULT;
          CREATE INDEX ON t (at); CREATE INDEX ON t (id);
          INSERT INTO t SELECT n, timestamptz '2025-12-31' + n * interval '30 min'
          FROM generate_series(1, 100) n""")
    query = f"SELECT id FROM t WHERE {predicate}"
    db(f"SET TimeZone = '{zone}'")
    expected = sorted(db.column(query))
    for session_zone in "America/Lima", "Asia/Tokyo":
        db(f"SET TimeZone = '{session_zone}'; SET enable_seqscan = off")
        events = map(parse_json, db.column(
            "SELECT s::text FROM filterdecode.snapshot('query', %s, 'time-zone', %s) s",
            query, zone))
        assert sorted(event["new"]["id"] for event in events if "new" in event) == expected
