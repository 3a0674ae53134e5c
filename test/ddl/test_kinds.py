"""Each kind of DDL under each kind of rule: the copy equals the query, or the consumer is told."""

import pytest

from harness.database import parse_json
from harness.migrated_copy import MigratedCopies
from harness.server import MAJOR

SCHEMA = """
CREATE EXTENSION filterdecode; CREATE SCHEMA s; CREATE SCHEMA f;
CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE addr AS (city text, zip int);
CREATE DOMAIN code AS text;
CREATE FUNCTION shout(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT upper($1)';
CREATE TABLE t (id int PRIMARY KEY, k int, v int, name varchar(10), m mood, a addr, c code,
                at timestamp, secret text, twice int GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO t SELECT g, g % 2, g, 'n' || g, 'sad', ('Oslo', g)::addr, 'c', '2026-01-01', 'x'
    FROM generate_series(1, 4) g;
CREATE TABLE s.u (id int PRIMARY KEY, k int); INSERT INTO s.u VALUES (1, 1), (2, 0);
CREATE TABLE p (id int, k int, day int, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 1, 1), (2, 1, 11), (3, 0, 12);
CREATE TABLE older (LIKE p INCLUDING ALL); INSERT INTO older VALUES (4, 1, 21);
CREATE TABLE base (id int, k int); CREATE TABLE child () INHERITS (base);
INSERT INTO child VALUES (1, 1);
"""
RULES = {
    "all": ({}, ""),
    "tables": ({"tables": "t, p, base, s.*"}, ""),
    "filter": ({"row_filter": "k = 1", "upsert": "on", "tables": "t, p"}, ""),
    "query": ({"query": "SELECT id, v, shout(name) AS name, m FROM t WHERE k = 1; TABLE p",
               "upsert": "on"}, ""),
    "views": ({"views": "f.*", "upsert": "on"}, """
        CREATE VIEW f.t AS SELECT id, shout(name), m, a FROM t WHERE k = 1;
        CREATE VIEW f.p AS SELECT id, day FROM p; CREATE VIEW f.base AS TABLE base"""),
    "publication": ({"publications": "pub"}, """
        CREATE PUBLICATION pub FOR TABLE t WHERE (id > 1), p, TABLES IN SCHEMA s
            WITH (publish_via_partition_root)"""),
}

# DDL that the catalogs and the WAL show to be harmless, under any rule.
HARMLESS = [
    "VACUUM FULL t", "VACUUM FULL p", "CLUSTER t USING t_pkey", "ANALYZE", "REINDEX TABLE t",
    "CREATE INDEX ON t (k)", "CREATE INDEX CONCURRENTLY ON t (k)", "CREATE INDEX ON p (k)",
    "GRANT SELECT ON t, p TO PUBLIC", "COMMENT ON TABLE t IS 'c'",
    "ALTER TABLE t ADD extra text", "ALTER TABLE p ADD extra mood",
    "ALTER TABLE t ADD extra text DEFAULT NULL", "ALTER TABLE t ALTER v SET DEFAULT 7",
    "ALTER TABLE t ALTER v SET NOT NULL", "ALTER TABLE t ADD CHECK (v > 0)",
    "ALTER TABLE t ALTER name TYPE varchar(20)", "ALTER TABLE t ALTER name TYPE text",
    "ALTER TABLE t ALTER c TYPE text", "ALTER TABLE t REPLICA IDENTITY FULL",
    "ALTER TABLE t SET (fillfactor = 50)", "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
    "ALTER TYPE mood ADD VALUE 'calm'", "ALTER TYPE mood RENAME TO temper",
    "ALTER DOMAIN code ADD CHECK (VALUE <> '')", "CREATE SCHEMA other",
    "CREATE FUNCTION unused() RETURNS int LANGUAGE sql AS 'SELECT 1'",
    "CREATE OR REPLACE FUNCTION shout(text) RETURNS text IMMUTABLE RETURN upper($1)",
    "CREATE TEMP TABLE tmp AS TABLE t", "CREATE MATERIALIZED VIEW mv AS TABLE t",
    "CREATE TABLE s.new (id int PRIMARY KEY, k int); INSERT INTO s.new VALUES (1, 1)",
    "CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30); INSERT INTO p VALUES (9, 1, 22)",
    """CREATE TABLE p3 (LIKE p INCLUDING ALL);
       ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30)""",
    "TRUNCATE older; ALTER TABLE p ATTACH PARTITION older FOR VALUES FROM (20) TO (30)",
    "TRUNCATE t; ALTER TABLE t ADD plan text DEFAULT 'free', ALTER v TYPE bigint",
    "ALTER TABLE t ADD extra int; ALTER TABLE t DROP extra",
    "BEGIN; SAVEPOINT s; DROP TABLE t CASCADE; ROLLBACK TO s; CREATE SCHEMA other; COMMIT",
]

# DDL that include-schema conveys in full, where no column is hidden.
CONVEYED = [
    "ALTER TABLE t ADD plan text DEFAULT 'free'", "ALTER TABLE p ADD plan mood DEFAULT 'glad'",
    "ALTER TABLE base ADD plan int[] DEFAULT '{1,2}'",
    "ALTER TABLE t ADD r float8 DEFAULT random()", "ALTER TABLE p ADD r serial",
    "ALTER TABLE t ADD half int GENERATED ALWAYS AS (v / 2) STORED",
    """ALTER TABLE t ADD plan text DEFAULT 'free'; ALTER TABLE t ALTER plan DROP DEFAULT;
       CLUSTER t USING t_pkey""",
    "ALTER TABLE t DROP secret", "ALTER TABLE t RENAME secret TO hidden",
    """ALTER TABLE t RENAME secret TO x; ALTER TABLE t RENAME c TO secret;
       ALTER TABLE t RENAME x TO c""",
    "ALTER TABLE t DROP secret; ALTER TABLE t ADD secret text",
    "ALTER TABLE t ALTER v TYPE numeric USING v * 100", "ALTER TABLE t ALTER v TYPE int USING -v",
    "ALTER TABLE t ALTER v TYPE bigint; ALTER TABLE t ALTER v TYPE text",
    "ALTER TABLE t ALTER v TYPE text; ALTER TABLE t ADD plan text DEFAULT 'free'",
    "ALTER TABLE t ALTER secret TYPE text USING repeat(md5(id::text), 9000)",
    "ALTER TABLE p ALTER k TYPE bigint USING k + 0",
    "ALTER TABLE t RENAME TO t2", "ALTER TABLE p RENAME TO q", "ALTER TABLE p1 RENAME TO q1",
    "ALTER TABLE t SET SCHEMA s", "ALTER SCHEMA s RENAME TO z",
    """ALTER TABLE child RENAME TO x; ALTER TABLE older RENAME TO child;
       ALTER TABLE x RENAME TO older""",
    "DROP TABLE s.u", "DROP TABLE t CASCADE", "DROP TABLE p CASCADE", "DROP SCHEMA s CASCADE",
    "DROP TABLE s.u; CREATE TABLE s.u (id int PRIMARY KEY); INSERT INTO s.u VALUES (5)",
    "CREATE TABLE s.filled AS TABLE s.u",
    """ALTER TABLE s.u SET UNLOGGED; DELETE FROM s.u WHERE id = 1; ALTER TABLE s.u SET LOGGED""",
    "ALTER TABLE s.u SET UNLOGGED; DELETE FROM s.u; ALTER TABLE s.u SET LOGGED",
    "CREATE UNLOGGED TABLE s.late AS TABLE s.u; ALTER TABLE s.late SET LOGGED",
    "DROP TABLE p1", "ALTER TABLE p DETACH PARTITION p2",
    "ALTER TABLE p DETACH PARTITION p2 CONCURRENTLY",
    "ALTER TABLE p ATTACH PARTITION older FOR VALUES FROM (20) TO (30)",
    """ALTER TABLE p DETACH PARTITION p1; DELETE FROM p1;
       ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (0) TO (10)""",
    "ALTER TABLE child NO INHERIT base", "ALTER TABLE s.u INHERIT base", "TRUNCATE p1",
    "ALTER TABLE ONLY base DROP k CASCADE", "ALTER TABLE t ALTER twice DROP EXPRESSION",
    "DROP DOMAIN code CASCADE",
]

OTHERS = [
    "ALTER TABLE s.u SET UNLOGGED", "ALTER TABLE p1 SET UNLOGGED; DELETE FROM p1",
    "SET TimeZone = UTC; ALTER TABLE t ALTER at TYPE timestamptz",
    "ALTER TABLE t ALTER v TYPE text; CLUSTER t USING t_pkey",
    "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "ALTER TYPE addr ADD ATTRIBUTE street text",
    "ALTER TYPE addr RENAME ATTRIBUTE city TO town", "ALTER TYPE addr DROP ATTRIBUTE zip",
    "CREATE OR REPLACE FUNCTION shout(text) RETURNS text IMMUTABLE RETURN lower($1) || '!'",
    "CREATE FUNCTION shout(varchar) RETURNS text IMMUTABLE RETURN 'overloaded'",
    """ALTER TABLE t ADD k2 int DEFAULT 1; ALTER TABLE t RENAME k TO k1;
       ALTER TABLE t RENAME k2 TO k""",
    "ALTER TABLE t DROP k CASCADE", "ALTER TABLE s.u SET SCHEMA public",
    "ALTER TABLE older SET SCHEMA s",
    "ALTER TABLE t RENAME TO old; ALTER TABLE s.u SET SCHEMA public; ALTER TABLE u RENAME TO t",
    "CREATE OR REPLACE VIEW f.p AS SELECT id, day FROM p WHERE day > 5",
    "CREATE OR REPLACE VIEW f.p AS SELECT id, day, k FROM p",
    "CREATE OR REPLACE VIEW f.p AS SELECT id, day FROM older", "DROP VIEW f.t",
    "ALTER VIEW f.t RENAME TO other", "ALTER VIEW f.t RENAME COLUMN m TO mood",
    "CREATE VIEW f.u AS TABLE s.u", "ALTER SCHEMA f RENAME TO g",
    "ALTER PUBLICATION pub ADD TABLE older", "ALTER PUBLICATION pub DROP TABLE t",
    "ALTER PUBLICATION pub SET TABLE t WHERE (id > 2)", "ALTER PUBLICATION pub SET TABLE t (id, v)",
    "ALTER PUBLICATION pub SET (publish_via_partition_root = false)", "DROP PUBLICATION pub",
    "ALTER PUBLICATION pub RENAME TO other", "ALTER PUBLICATION pub DROP TABLES IN SCHEMA s",
]
if MAJOR >= 17:
    CONVEYED.append("ALTER TABLE t ALTER twice SET EXPRESSION AS (id * 3)")
if MAJOR >= 18:
    OTHERS.append("ALTER TABLE t ADD half int GENERATED ALWAYS AS (v / 2) VIRTUAL")


def results(db, options):
    """Each copy's rows by snapshot(), whose own tests compare it with the SELECT."""
    pairs = [str(item) for pair in {**options, "missing_ok": "on"}.items() for item in pair]
    copies = {}
    for line in db.column("SELECT filterdecode.snapshot(VARIADIC %s::text[])", pairs):
        event = parse_json(line)
        copies.setdefault((event["schema"], event["table"], event.get("view")), []).append(
            event["new"])
    return copies


class Trial:
    """One migration, with a copy for each rule, with and without include-schema."""

    def __init__(self, db, ddl):
        db(SCHEMA)
        # A view would forbid a change to the type of a column that it reads.
        self.rules = {name: options for name, (options, _) in RULES.items()
                      if name != "views" or "ALTER name TYPE" not in ddl}
        for name in self.rules:
            db(RULES[name][1] or "SELECT")
        self.db = db
        self.before = {name: results(db, options) for name, options in self.rules.items()}
        self.slot = db.slot()
        db(ddl)

    def follow(self, rule, with_schemas):
        """Returns the events and the copies, which must be right or have been told."""
        options = self.rules[rule]
        events = self.slot.peek(**options, include_schema=with_schemas, missing_ok="on",
                                on_error="skip")
        copies = MigratedCopies(with_schemas)
        for name, rows in self.before[rule].items():
            copies.load(name, [dict(row) for row in rows])
        copies.apply(events)
        return events, copies

    def check(self, rule, with_schemas):
        events, copies = self.follow(rule, with_schemas)
        if rule in ("filter", "query") and self.lacks_filter_column():
            assert ("public", "t", None) in copies.told
        else:
            assert copies.wrong(results(self.db, self.rules[rule])) == [], (rule, events)
        return events, copies

    def lacks_filter_column(self):
        return self.db.value("""SELECT to_regclass('t') IS NOT NULL AND NOT EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = to_regclass('t') AND attname IN ('k', 'v')
            HAVING count(*) = 2)""")


@pytest.mark.parametrize("ddl", HARMLESS)
def test_harmless_ddl_gives_no_stale(db, ddl):
    trial = Trial(db, ddl)
    for rule in trial.rules:
        for with_schemas in False, True:
            events, copies = trial.check(rule, with_schemas)
            assert not copies.told, (rule, events)


@pytest.mark.parametrize("ddl", CONVEYED + OTHERS)
def test_the_copy_is_right_or_told(db, ddl):
    trial = Trial(db, ddl)
    for rule in trial.rules:
        trial.check(rule, False)
        events, copies = trial.check(rule, True)
        assert not (ddl in CONVEYED and rule == "all" and copies.told), events
