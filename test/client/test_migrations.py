"""Migrations follow by themselves, and without a repair where the stream carries them."""

import pytest

from harness.program import rows

BASE = """
    CREATE TYPE mood AS ENUM ('sad', 'ok');
    CREATE TYPE pair AS (a int, b text);
    CREATE TABLE t (id int PRIMARY KEY, a text, b text, n int NOT NULL, m mood, p pair);
    INSERT INTO t SELECT i, 'a' || i, 'b' || i, i, 'ok', '(1,x)' FROM generate_series(1, 5) i;
    CREATE TABLE p (id int, day int, v text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
    CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20);
    INSERT INTO p SELECT i, i, 'v' FROM generate_series(1, 19) i;
    CREATE TABLE base (id int PRIMARY KEY);
    CREATE TABLE child (extra int, PRIMARY KEY (id)) INHERITS (base);
    INSERT INTO child VALUES (1, 1)"""

# Each is a list of transactions, all of which are in the backlog at once.
CARRIED = {
    "columns": [
        "ALTER TABLE t ADD c text DEFAULT E'it''s\\\\', ADD d int; UPDATE t SET d = 1 WHERE id = 1",
        "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b",
        "ALTER TABLE t DROP c, ADD c int",
        "ALTER TABLE t ALTER a TYPE varchar, ALTER n TYPE bigint",
        "ALTER TABLE t ALTER b TYPE uuid USING md5(b)::uuid",
        "ALTER TABLE t ADD r float8 DEFAULT random(), ADD s serial",
        "ALTER TABLE t ADD g bigint GENERATED ALWAYS AS (n * 2) STORED",
        "ALTER TABLE t ADD i int GENERATED ALWAYS AS IDENTITY; ALTER TABLE t DROP i",
        "ALTER TABLE base ADD c int DEFAULT 3; ALTER TABLE base RENAME id TO k"],
    "tables": [
        "CREATE SCHEMA s; CREATE TABLE s.u (id serial PRIMARY KEY, v text COLLATE \"C\");"
        "INSERT INTO s.u (v) VALUES ('x'); UPDATE s.u SET v = 'y'",
        "CREATE TABLE w (LIKE t INCLUDING ALL); INSERT INTO w SELECT * FROM t WHERE id > 2;"
        "ALTER TABLE t RENAME TO old; ALTER TABLE w RENAME TO t",
        "UPDATE t SET n = 0; DROP TABLE old",
        "ALTER TABLE t SET SCHEMA s; DELETE FROM s.t WHERE id = 3",
        "ALTER TABLE s.t DROP CONSTRAINT w_pkey, ADD PRIMARY KEY (a); UPDATE s.t SET id = 1",
        "TRUNCATE child; INSERT INTO child VALUES (1, 2)"],
    "types": [
        "ALTER TYPE mood ADD VALUE 'new' BEFORE 'ok'",
        "UPDATE t SET m = 'new' WHERE id = 1",
        "ALTER TYPE mood RENAME TO feeling; UPDATE t SET m = 'ok' WHERE id = 1",
        "CREATE TYPE color AS ENUM ('red'); CREATE DOMAIN colors AS color[] CHECK (VALUE <> '{}');"
        "ALTER TABLE t ADD c colors DEFAULT '{red}'"],
    "partitions": [
        "CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30); UPDATE p SET day = day + 5",
        "ALTER TABLE p ADD c int DEFAULT 7; ALTER TABLE p RENAME v TO w",
        "ALTER TABLE p ALTER w TYPE int USING id",
        "CREATE TABLE p4 (LIKE p INCLUDING ALL);"
        "ALTER TABLE p ATTACH PARTITION p4 FOR VALUES FROM (30) TO (40)",
        "INSERT INTO p VALUES (1, 35)",
        "ALTER TABLE p DETACH PARTITION p1",
        "DROP TABLE p2; ALTER TABLE p RENAME TO q",
        "CREATE TABLE r (id int PRIMARY KEY) PARTITION BY LIST (id);"
        "CREATE TABLE r1 PARTITION OF r DEFAULT; INSERT INTO r VALUES (1)"],
    "constraints": [
        "ALTER TABLE t ALTER n DROP NOT NULL; UPDATE t SET n = NULL WHERE id = 1",
        "CREATE UNIQUE INDEX one ON t (a); ALTER TABLE t ADD CHECK (n > 0), ALTER a SET DEFAULT ''",
        "CREATE SEQUENCE s START 50; ALTER TABLE t ALTER id SET DEFAULT nextval('s')",
        "CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1; CREATE INDEX ON t (f(n))",
        "CREATE INDEX ON p (v); ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES t",
        "ALTER TABLE t RENAME CONSTRAINT t_pkey TO renamed"],
}

REPAIRED = {
    "members are renamed": [
        "ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", "ALTER TYPE pair RENAME ATTRIBUTE b TO z"],
    "an enum is replaced": [
        "CREATE TYPE fresh AS ENUM ('a'); ALTER TABLE t ADD f fresh;"
        "ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'; ALTER TYPE mood ADD VALUE 'ok'",
        "UPDATE t SET m = 'ok' WHERE id = 1"],
    "a composite loses an attribute": ["ALTER TYPE pair DROP ATTRIBUTE a, ADD ATTRIBUTE c date"],
    "an extension's type": ["CREATE EXTENSION hstore; ALTER TABLE t ADD h hstore DEFAULT 'a=>b'"],
    "a range": ["CREATE TYPE span AS RANGE (subtype = text); ALTER TABLE t ADD s span"],
    "a generated column is given values": [
        "ALTER TABLE t ADD g int GENERATED ALWAYS AS (n * 2) STORED", None,
        "ALTER TABLE t ALTER g DROP EXPRESSION; UPDATE t SET g = 0 WHERE id = 2"],
}


@pytest.fixture
def loaded(copy):
    copy.source(BASE)
    copy.once()


def migrate(copy, transactions):
    """None is a point at which the copy catches up."""
    log = ""
    for transaction in [*transactions, None]:
        if transaction is None:
            log += copy.once()
        else:
            copy.source(transaction)
    copy.assert_equal()
    return log


@pytest.mark.parametrize("name", CARRIED)
def test_what_the_stream_carries_needs_no_repair(copy, loaded, name):
    assert "repair" not in migrate(copy, CARRIED[name])
    copy.assert_same_schema()


@pytest.mark.parametrize("name", REPAIRED)
def test_the_rest_is_repaired(copy, loaded, name):
    migrate(copy, REPAIRED[name])


def test_an_enum_that_is_made_anew_without_a_label_loses_it(copy, loaded):
    migrate(copy, ["""ALTER TYPE mood RENAME TO old; CREATE TYPE mood AS ENUM ('ok');
                      ALTER TABLE t ALTER m TYPE mood USING m::text::mood, ALTER m SET DEFAULT 'ok';
                      DROP TYPE old"""])

    copy.assert_same_schema()


def test_a_label_that_an_interrupted_run_has_added_needs_no_repair(copy, loaded):
    copy.target("ALTER TYPE mood ADD VALUE 'new'")

    assert "repair" not in migrate(copy, [
        "UPDATE t SET m = 'sad'", "ALTER TYPE mood ADD VALUE 'new'", "UPDATE t SET m = 'new'"])


def test_a_running_copy_follows_indexes_and_sequences(copy, loaded):
    with copy.follow() as follower:
        copy.source("CREATE INDEX late ON t (a); CREATE SEQUENCE s; SELECT setval('s', 77)")
        follower.wait_until(lambda: copy.target("SELECT 'late'::regclass, last_value FROM s")
                            == [("late", 77)], "the index and the sequence")


def test_a_constraint_that_was_lifted_for_a_while_comes_back(copy, loaded):
    log = migrate(copy, [
        "ALTER TABLE t ADD CONSTRAINT u UNIQUE (a), ADD CONSTRAINT c CHECK (n < 9)", None,
        "ALTER TABLE t DROP CONSTRAINT u, DROP CONSTRAINT c; UPDATE t SET a = 'same', n = 9;"
        "CREATE TABLE ends_the_group ()",
        "UPDATE t SET a = id, n = 1; ALTER TABLE ends_the_group REPLICA IDENTITY FULL",
        "ALTER TABLE t ADD CONSTRAINT u UNIQUE (a), ADD CONSTRAINT c CHECK (n < 9)"])

    assert 'dropped index "u"' in log and 'dropped constraint "c"' in log and "repair" not in log
    copy.assert_same_schema()


def test_a_renamed_index_is_not_built_again_and_the_targets_own_stays(copy, loaded):
    migrate(copy, ["CREATE INDEX one ON t (a)"])
    copy.target("CREATE INDEX mine ON t (b)")
    built = copy.target.value("SELECT 'one'::regclass::oid")

    migrate(copy, ["ALTER INDEX one RENAME TO two"])

    assert copy.target("SELECT 'two'::regclass::oid, 'mine'::regclass") == [(built, "mine")]


def test_views_and_triggers_block_no_migration_and_verify_lists_them(copy):
    view = "CREATE VIEW v AS SELECT n FROM t; CREATE VIEW above AS TABLE v"
    trigger = "CREATE TRIGGER g BEFORE UPDATE OF n ON t FOR EACH ROW EXECUTE FUNCTION f()"
    copy.source(f"""
           CREATE TABLE t (id int PRIMARY KEY, n int, gone int); INSERT INTO t VALUES (1, 1);
           CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
           CREATE VIEW old AS SELECT gone FROM t; CREATE VIEW kept AS SELECT id FROM t;
           {view}; {trigger}""")
    copy.once()

    migrate(copy, [f"""DROP VIEW old, v CASCADE; DROP TRIGGER g ON t;
                       ALTER TABLE t ALTER n TYPE text, DROP gone; {view}; {trigger}"""])
    copy.assert_same_schema()
    assert rows(copy.target, "TABLE above") == ["(1)"]

    migrate(copy, ["""CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
                          AS 'BEGIN RETURN OLD; END';
                      CREATE VIEW fresh AS SELECT 1; DROP VIEW kept"""])
    assert copy.run("verify").stdout.splitlines() == [
        "function public.f() differs from the source's",
        "view public.fresh is missing on the target",
        "view public.kept is gone from the source",
        "the copy equals the rule's result: 1 row in 1 table"]
