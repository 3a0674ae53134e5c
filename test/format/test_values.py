"""A value of any type is what to_jsonb or its output function gives, under any settings."""

import json
from decimal import Decimal

import pytest
from psycopg2.extensions import new_type, register_type

from harness.database import Database, changes, parse_json
from harness.server import MAJOR

MOMENTS = ["2024-02-29 23:59:59.999999", "2000-01-01", "1999-12-31 23:59:59.5", "0001-01-01",
           "0001-12-31 23:59:59.999999 BC", "4713-01-01 BC", "0999-09-09 09:09:09.00009",
           "9999-12-31 23:59:59.999999", "10000-01-01", "294276-12-31 23:59:59.999999",
           "infinity", "-infinity"]
FLOATS = ["0", "-0", "1", "-1.5", "0.1", "1e15", "1e-7", "123456.789", "NaN", "Infinity",
          "-Infinity"]
TEXTS = ["", " padded  ", 'a"b\\c/d', "\b\f\n\r\t\x01\x1f\x7f", "é€😀\u2028", "NULL", "{a,b}",
         "long " * 3000]
DOCUMENTS = ["null", "true", "-0", "1e5", "1.10", '""', '"a\\"b\\\\"', "[]", "{}",
             ' {\n "a b" :\t[1, {"c": null}],\r\n "": "x\\ny \\u00e9\\ud83d\\ude00" } ',
             '{"a": 1, "a": 2}', "[" * 50 + "]" * 50, json.dumps(list(range(3000)))]
LITERALS = {
    "aclitem": ["postgres=r*w/postgres", "=r/postgres"],
    "bit": ["0", "1"],
    "bool": ["true", "false"],
    "box": ["(0.1,0.30000000000000004),(2,3)"],
    "bpchar": TEXTS,
    "bytea": ["", "\\x00", "\\x5c22ff80", "\\x" + "0123456789abcdef" * 900],
    "char": ["", "a", '"', "\\", "\n", "\\351"],
    "cid": ["0", "4294967295"],
    "cidr": ["10.0.0.0/8", "::/0"],
    "circle": ["<(0.1,1e300),0.30000000000000004>"],
    "date": MOMENTS + ["5874897-12-31"],
    "daterange": ["empty", "[2024-01-02,2024-03-04]", "(,infinity)", "[0044-03-15 BC,)"],
    "datemultirange": ["{}", "{[2024-01-02,2024-03-04),[2025-01-02,)}"],
    "float4": FLOATS + ["3.4028235e38", "1e-45", "16777217"],
    "float8": FLOATS + ["1.7976931348623157e308", "5e-324", "0.30000000000000004"],
    "inet": ["192.168.0.1", "10.1.2.3/8", "::ffff:1.2.3.4"],
    "int2": ["0", "-32768", "32767"],
    "int2vector": ["", "1", "1 -2 3"],
    "int4": ["0", "-2147483648", "2147483647"],
    "int4range": ["empty", "(1,5]", "(,)"],
    "int4multirange": ["{}", "{[1,2),[5,)}"],
    "int8": ["0", "-9223372036854775808", "9223372036854775807", "9007199254740993"],
    "int8range": ["[1,9007199254740993)"],
    "int8multirange": ["{(,1),[9007199254740993,)}"],
    "interval": ["0", "1 year -2 mons 3 days -04:05:06.000007", "-178000000 years", "100 hours"]
    + (["infinity", "-infinity"] if MAJOR >= 17 else []),
    "json": DOCUMENTS,
    "jsonb": DOCUMENTS,
    "jsonpath": ['strict $."a b"[*] ? (@ > 1.5 && @ like_regex "\\\\d")'],
    "line": ["{1,-1,0.30000000000000004}"],
    "lseg": ["[(0,0),(0.30000000000000004,NaN)]"],
    "macaddr": ["08:00:2b:01:02:03"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "money": ["0", "-92233720368547758.08", "1234.56"],
    "name": TEXTS[:-1],
    "numeric": ["0", "0.000", "-0.00001", "10000", "99999999.99990", "1e-63", "1e-64", "1e255",
                "1e256", "1e4000", "-1e-4000", "9007199254740993", "NaN", "Infinity", "-Infinity"],
    "numrange": ["[1.10,2.200]", "(-Infinity,NaN)"],
    "nummultirange": ["{[1.10,2.200],(3,)}"],
    "oid": ["0", "4294967295"],
    "oidvector": ["", "1 4294967295"],
    "path": ["[(0,0),(0.30000000000000004,1)]", "((0,0),(1,1),(2,0))"],
    "pg_lsn": ["0/0", "FFFFFFFF/FFFFFFFF"],
    "pg_snapshot": ["10:20:10,14,15"],
    "point": ["(0.30000000000000004,-Infinity)"],
    "polygon": ["((0,0),(0.30000000000000004,1),(2,0))"],
    "refcursor": TEXTS,
    "regclass": ["pg_class", "public.near", "side.far", "0"],
    "regcollation": ['"C"'],
    "regconfig": ["english"],
    "regdictionary": ["simple"],
    "regnamespace": ["side"],
    "regoper": ["||/"],
    "regoperator": ["+(int4,int4)"],
    "regproc": ["now"],
    "regprocedure": ["abs(int4)"],
    "regrole": ["postgres"],
    "regtype": ["int4", "public.near", "side.far[]"],
    "text": TEXTS,
    "tid": ["(0,0)", "(4294967295,65535)"],
    "time": ["00:00", "24:00", "23:59:59.999999", "01:02:03.04"],
    "timestamp": MOMENTS,
    "timestamptz": MOMENTS + ["2024-06-01 12:00+05:45", "1850-01-01 America/New_York"],
    "timetz": ["00:00+15:59", "24:00-15:59", "01:02:03.04+05:45:30"],
    "tsquery": ["'a b' & !c <-> d:*A"],
    "tsrange": ["[2024-01-02 03:04:05.6,infinity]"],
    "tsmultirange": ["{[2024-01-02 03:04:05.6,)}"],
    "tstzrange": ["[2024-01-02 03:04:05.6+07,)"],
    "tstzmultirange": ["{[2024-01-02 03:04:05.6+07,)}"],
    "tsvector": ["", "'a\"b':1A,2 c"],
    "txid_snapshot": ["10:20:"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "01234567-89AB-CDEF-fedc-ba9876543210"],
    "varbit": ["", "101100111"],
    "varchar": TEXTS,
    "xid": ["0", "4294967295"],
    "xid8": ["18446744073709551615"],
    "xml": ["", "text <a b=\"c\">\n</a>", "<?xml version=\"1.1\"?><a>é</a>"],
}

# Types that cannot be written as literals, but can be copied from the catalogs.
COPIED = {
    "pg_node_tree": "SELECT ev_action FROM pg_rewrite ORDER BY length(ev_action) LIMIT 2",
    "pg_ndistinct": "SELECT stxdndistinct FROM pg_statistic_ext_data",
    "pg_dependencies": "SELECT stxddependencies FROM pg_statistic_ext_data",
    "pg_mcv_list": "SELECT stxdmcv FROM pg_statistic_ext_data",
}

# These exist only inside indexes: SQL has no way to make a value.
ONLY_NULL = {"gtsvector", "pg_brin_bloom_summary", "pg_brin_minmax_multi_summary"}

DEFINED = {
    "mood": ["ok", 'say "é"', ""],
    "positive": ["1", "9007199254740993"],
    "moments": ["{2024-01-02 03:04+05,NULL}", "{}"],
    "moments[]": ['{"{2024-01-02,NULL}","{}",NULL}'],
    "document": ['{"a": [1.0]}'],
    "nothing": ["()"],
    "pair": ["(1,2024-01-02 03:04+05,ok)", "(,,)"],
    "checked_pair": ["(1,infinity,ok)"],
    "nest": ['("(1,,ok)","{""(2,,)"",NULL}","[1, 2]",\\\\x00ff,1 day)', "(,,,,)"],
    "near": ["(1,x)"],
    "floatrange": ["[0.1,0.30000000000000004]", "empty"],
    "floatmultirange": ["{[0.1,0.30000000000000004]}"],
    "int[]": ["{}", "{NULL}", "{{1,2},{3,NULL}}", "[-3:-2][5:5]={{1},{2}}", "{{{{{{1}}}}}}"],
    "int2vector[]": ['{"1 2","",NULL}'],
    "oidvector[]": ['{{"1 2"},{3}}'],
    "char(5)": ["ab"],
    "numeric(6, -2)": ["12345"],
    "numeric(6, 3)": ["1"],
    "timestamptz(0)": ["2024-01-02 03:04:05.6"],
}

# ARRAY[] would take these for dimensions, so their arrays are literals above.
ARRAYS_THEMSELVES = {'pg_catalog."int2vector"', 'pg_catalog."oidvector"', "moments"}

ODD_SETTINGS = [
    {},
    {"TimeZone": "Asia/Kathmandu", "DateStyle": "German, DMY", "IntervalStyle": "iso_8601",
     "extra_float_digits": "-15", "bytea_output": "escape", "search_path": "side",
     "quote_all_identifiers": "on", "xmloption": "document", "xmlbinary": "hex"},
    {"TimeZone": "America/St_Johns", "DateStyle": "SQL, YMD", "IntervalStyle": "sql_standard",
     "extra_float_digits": "0", "search_path": "", "array_nulls": "off"},
]


def fill(db, table, type_name, source, *args):
    """Each value alone, and where the type has arrays, in one and two dimensions."""
    db(f"CREATE TABLE {table} (id serial PRIMARY KEY, v {type_name})")
    db(f"INSERT INTO {table} (v) {source}", *args)
    db(f"INSERT INTO {table} (v) VALUES (NULL)")
    array = db.value("SELECT format_type(nullif(typarray, 0), -1) FROM pg_type "
                     "WHERE oid = %s::regtype", type_name)
    if array and type_name not in ARRAYS_THEMSELVES:
        db(f"""CREATE TABLE {table}_array (id serial PRIMARY KEY, v {array});
               INSERT INTO {table}_array (v)
               SELECT shapes.a FROM (SELECT array_agg(v ORDER BY id) a FROM {table}) flat,
                   LATERAL (VALUES (flat.a), (ARRAY[flat.a, flat.a]), ('{{}}')) shapes (a)""")


@pytest.fixture(scope="module")
def filled(server):
    """A slot that holds every sample, and the rows that to_jsonb gives for each table."""
    with Database(server) as db:
        db("""CREATE EXTENSION filterdecode; CREATE SCHEMA side; CREATE SCHEMA samples;
              CREATE TABLE near (a int, b text); CREATE TABLE side.far (a int, b int);
              INSERT INTO side.far SELECT n % 3, n % 3 FROM generate_series(1, 30) n;
              CREATE STATISTICS both_columns ON a, b FROM side.far; ANALYZE side.far;
              CREATE TYPE mood AS ENUM ('ok', 'say "é"', '');
              CREATE DOMAIN big AS bigint; CREATE DOMAIN positive AS big CHECK (VALUE > 0);
              CREATE DOMAIN moments AS timestamptz[]; CREATE DOMAIN document AS jsonb;
              CREATE TYPE nothing AS ();
              CREATE TYPE pair AS (n int, gone int, "at ""when"" " timestamptz, mood mood);
              ALTER TYPE pair DROP ATTRIBUTE gone;
              CREATE DOMAIN checked_pair AS pair CHECK ((VALUE).n > 0);
              CREATE TYPE nest AS (one pair, many pair[], doc json, bytes bytea, span interval);
              CREATE TYPE floatrange AS RANGE (subtype = float8)""")
        slot = db.slot()
        built_in = {f'pg_catalog."{name}"': literals for name, literals in LITERALS.items()}
        for number, (name, literals) in enumerate({**built_in, **DEFINED}.items()):
            table = f"samples.t{number}_" + "".join(filter(str.isalnum, name.split(".")[-1]))
            values = ", ".join([f"(%s::{name})"] * len(literals))
            fill(db, table, name, f"VALUES {values}", *literals)
        for name, source in COPIED.items():
            fill(db, f"samples.copied_{name}", name, source)
        for name in ONLY_NULL:
            fill(db, f"samples.null_{name}", name, "VALUES (NULL)")
        fill(db, "samples.catalog_row", "pg_am", "SELECT pg_am FROM pg_am")
        tables = db.column("SELECT tablename FROM pg_tables WHERE schemaname = 'samples'")
        yield db, slot, {table: db.result(f"SELECT * FROM samples.{table} ORDER BY id")
                         for table in tables}


def typed(value):
    """Python takes True for 1, which JSON does not."""
    if isinstance(value, list):
        return [typed(each) for each in value]
    if isinstance(value, dict):
        return {name: typed(each) for name, each in value.items()}
    return (value,) if isinstance(value, bool) else value


def assert_same_rows(events, expected):
    streamed = {table: [] for table in expected}
    for event in events:
        streamed[event["table"]].append(event["new"])
    for table, rows in expected.items():
        assert typed(streamed[table]) == typed(rows), table


def test_every_built_in_type_has_samples(filled):
    db, _, _ = filled
    types = db.column("""SELECT typname FROM pg_type t
                         WHERE typnamespace = 'pg_catalog'::regnamespace
                           AND typtype NOT IN ('c', 'p')
                           AND NOT EXISTS (SELECT FROM pg_type WHERE typarray = t.oid)""")
    assert set(types) == LITERALS.keys() | COPIED.keys() | ONLY_NULL


@pytest.mark.parametrize("settings", ODD_SETTINGS, ids=["default", "german", "sql"])
def test_values_equal_to_jsonb_whatever_the_settings(filled, settings):
    db, slot, expected = filled
    reader = db.session()
    for name, value in settings.items():
        reader("SELECT set_config(%s, %s, false)", name, value)
    show = ("SELECT array_agg(setting)::text, '2024-01-02 03:04+00'::timestamptz::text, "
            "'1 day'::interval::text, 0.123456::float8::text, 'a'::bytea::text "
            "FROM pg_settings WHERE name NOT LIKE 'filterdecode%'")
    before = reader(show)
    assert_same_rows(slot.through(reader).peek(tables="samples.*"), expected)
    assert reader(show) == before


@pytest.fixture(scope="module")
def printed(filled):
    """For each table, its rows as the server sends them to a client: by the output functions."""
    db, _, tables = filled
    rows = {}
    with db.connection.cursor() as cursor:
        types = tuple(db.column("SELECT oid FROM pg_type"))
        register_type(new_type(types, "raw", lambda text, _: text), cursor)
        for table in tables:
            cursor.execute(f"SELECT id, v FROM samples.{table} ORDER BY id")
            rows[table] = [{"id": number, "v": text} for number, text in cursor]
    return rows


@pytest.mark.parametrize("settings", ODD_SETTINGS, ids=["default", "german", "sql"])
def test_text_values_equal_the_output_functions_whatever_the_settings(filled, printed, settings):
    db, slot, _ = filled
    reader = db.session()
    for name, value in settings.items():
        reader("SELECT set_config(%s, %s, false)", name, value)
    assert_same_rows(slot.through(reader).peek(tables="samples.*", values="text"), printed)
    snapshot = reader.column(
        "SELECT filterdecode.snapshot('tables', 'samples.*', 'values', 'text')")
    assert_same_rows([parse_json(line) for line in snapshot], printed)


def test_text_values_read_back_as_the_same_bytes(filled):
    db, slot, _ = filled
    events = [event for event in slot.peek(tables="samples.*", values="text")
              if not event["table"].startswith(("copied_", "null_"))]  # those have no input
    assert len(events) > 500
    for event in events:
        table, row = f"samples.{event['table']}", event["new"]
        literal = "(" + ",".join(
            "" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '""') + '"'
            for text in row.values()) + ")"
        # "*=" compares the stored bytes, so it needs no equality operator and sees array bounds.
        assert db.value(f"SELECT t *= %s::{table} FROM {table} t WHERE id = %s",
                        literal, row["id"]), (table, row)


def test_text_values_tell_apart_what_json_cannot(db):
    db("CREATE TABLE t (doc jsonb, list int[], zero float8)")
    slot = db.slot()
    db("INSERT INTO t VALUES ('null', '[0:1]={7,8}', '-0'), (NULL, '{7,8}', '0')")
    assert [event["new"] for event in slot.peek()] == [{"doc": None, "list": [7, 8], "zero": 0}] * 2
    assert [event["new"] for event in slot.peek(values="text")] == [
        {"doc": "null", "list": "[0:1]={7,8}", "zero": "-0"},
        {"doc": None, "list": "{7,8}", "zero": "0"}]


@pytest.mark.parametrize("big_numbers", ["number", "string"])
def test_text_values_in_key_old_and_route(db, big_numbers):
    db("""CREATE TABLE t (id int PRIMARY KEY, open bool, amounts bigint[]);
          ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, true, '{5}')""")
    slot = db.slot()
    db("UPDATE t SET amounts = NULL")
    assert slot.read(values="text", route_by="open", big_numbers=big_numbers) == [
        {"op": "update", "schema": "public", "table": "t", "route": "t", "key": {"id": "1"},
         "old": {"id": "1", "open": "t", "amounts": "{5}"},
         "new": {"id": "1", "open": "t", "amounts": None}}]


def test_a_walsender_with_odd_settings_sends_the_same(filled):
    db, slot, expected = filled
    copy = type(slot)(db, db.value(
        "SELECT slot_name FROM pg_copy_logical_replication_slot(%s, %s)",
        slot.name, slot.name + "_copy"))
    for name, value in ODD_SETTINGS[1].items():
        db(f"ALTER DATABASE {db.name} SET {name} = %s", value)
    result = copy.recvlogical(tables="samples.*")
    db(f"ALTER DATABASE {db.name} RESET ALL")
    assert result.returncode == 0, result.stderr
    lines = result.stdout.decode().split("\n")[:-1]
    assert_same_rows(changes([parse_json(line) for line in lines]), expected)


def test_numbers_keep_every_digit_and_odd_ones_are_strings(db):
    db("CREATE TABLE t (f float8, n numeric, i bigint)")
    slot = db.slot()
    db("INSERT INTO t VALUES ('NaN', '-Infinity', 9007199254740993), (1.5, 9.50, -1)")
    assert [line.partition('"new":')[2] for line in slot.messages("get", {})[1:3]] == [
        '{"f":"NaN","n":"-Infinity","i":9007199254740993}}', '{"f":1.5,"n":9.50,"i":-1}}']


def test_big_numbers_are_quoted_everywhere_but_inside_json(db):
    db("""CREATE DOMAIN big AS bigint; CREATE TYPE pair AS (n numeric, i int);
          CREATE TABLE t (id big PRIMARY KEY, n numeric[], p pair, f float8, j json, b jsonb)""")
    slot = db.slot()
    db("INSERT INTO t VALUES (1, '{{1.50},{NaN},{NULL}}', '(2.0,3)', 0.5, '[4]', '[5]')")
    [event] = slot.read(big_numbers="string")
    assert event["key"] == {"id": "1"}
    assert event["new"] == {"id": "1", "n": [["1.50"], ["NaN"], [None]], "f": Decimal("0.5"),
                            "p": {"n": "2.0", "i": 3}, "j": [4], "b": [5]}


def test_a_cast_to_json_never_runs(db):
    db("""CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (m mood);
          CREATE FUNCTION cast_mood(mood) RETURNS json LANGUAGE sql AS $$SELECT '1'::json$$;
          CREATE CAST (mood AS json) WITH FUNCTION cast_mood(mood)""")
    slot = db.slot()
    db("INSERT INTO t VALUES ('ok')")
    assert db.result("TABLE t") == [{"m": 1}]
    assert [event["new"] for event in slot.read()] == [{"m": "ok"}]


def test_types_are_read_as_of_each_change(db):
    db("""CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (a int, b mood);
          CREATE TABLE t (p pair[])""")
    slot, expected = db.slot(), []
    for alteration, value in [("ALTER TYPE pair RENAME ATTRIBUTE a TO c", "(1,ok)"),
                              ("ALTER TYPE pair ADD ATTRIBUTE d date", "(2,ok,2024-01-02)"),
                              ("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", "(3,fine,)"),
                              ("ALTER TYPE pair DROP ATTRIBUTE c", "(fine,2024-01-02)")]:
        db(alteration)
        expected.append("type")  # stored values now read differently
        expected += db.column("INSERT INTO t VALUES (ARRAY[%s::pair]) RETURNING to_jsonb(t)", value)
    db("DROP TABLE t; DROP TYPE pair, mood")
    assert [event.get("cause") or event["new"] for event in slot.read()] == [*expected, "drop"]


def test_settings_stay_fixed_after_money_and_object_names(db):
    db("CREATE TABLE mixed (m money, r regclass, during tstzrange, days daterange)")
    slot, reader = db.slot(), db.session()
    db("INSERT INTO mixed VALUES (1, 'mixed', '[2026-03-01 10:00+00,)', '[2026-03-01,)')")
    reader("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'SQL, DMY'")
    assert [event["new"] for event in slot.through(reader).read()] == db.result("TABLE mixed")


def test_a_row_type_that_doubles_at_each_level(db):
    db("CREATE TYPE level0 AS (n int)")
    for level in range(1, 19):
        db(f"CREATE TYPE level{level} AS (a level{level - 1}, b level{level - 1})")
    db("CREATE TABLE nested (v level18)")
    slot = db.slot()
    db("INSERT INTO nested VALUES ('(,)')")
    assert [event["new"] for event in slot.read()] == db.result("TABLE nested")
