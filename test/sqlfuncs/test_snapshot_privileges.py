"""filterdecode.snapshot() needs what the rule's SELECT would need."""

import psycopg2
import pytest

from harness.database import option_pairs, parse_json
from harness.replica import canonical

SCHEMA = """
    CREATE EXTENSION filterdecode;
    CREATE TABLE t (id int, tenant int, secret text);
    CREATE TABLE child (extra int) INHERITS (t);
    CREATE TABLE root (id int, tenant int, secret text) PARTITION BY LIST (tenant);
    CREATE TABLE leaf (secret text, tenant int, id int);
    ALTER TABLE root ATTACH PARTITION leaf DEFAULT;
    CREATE SCHEMA closed; CREATE TABLE closed.t (id int);
    INSERT INTO t VALUES (1, 1, 'a'); INSERT INTO child VALUES (2, 1, 'b', 3);
    INSERT INTO root VALUES (1, 1, 'c');
    CREATE VIEW v AS SELECT id, md5(secret) AS hash FROM t WHERE tenant = 1;
    ALTER VIEW v OWNER TO {owner};
    CREATE PUBLICATION p FOR TABLE root (id) WHERE (secret = 'c')
        WITH (publish = 'insert', publish_via_partition_root);
"""
RLS = "ALTER TABLE {} ENABLE ROW LEVEL SECURITY;"
VIEW = "GRANT SELECT ON t TO {owner}; GRANT SELECT ON v TO {reader};"


@pytest.fixture
def grant(db):
    """Runs SQL that names the two roles, and returns the reader's session."""
    roles = {"reader": f"reader_{db.name}", "owner": f"owner_{db.name}"}
    db(("CREATE ROLE {reader} LOGIN; CREATE ROLE {owner};" + SCHEMA).format(**roles))

    def run(sql):
        db(("SELECT;" + sql).format(**roles))
        return db.session(roles["reader"])
    return run


def snapshot_rows(session, **options):
    lines = session.column("SELECT filterdecode.snapshot(VARIADIC %s::text[])",
                           option_pairs(options))
    return [parse_json(line)["new"] for line in lines]


def outcome(read):
    try:
        return canonical(read())
    except psycopg2.errors.InsufficientPrivilege:
        return "denied"


@pytest.mark.parametrize("grants", [
    "",
    "GRANT SELECT ON t, root, closed.t TO {reader}",
    "GRANT SELECT ON child, leaf TO {reader}",
    "GRANT SELECT (id) ON t, root TO {reader}",
    "GRANT SELECT (id, tenant) ON t, root TO {reader}",
    "GRANT SELECT ON v TO {reader}",
    "GRANT SELECT ON t TO {owner}; GRANT SELECT (id) ON v TO {reader}",
    "GRANT SELECT (id, secret) ON t TO {owner}; GRANT SELECT ON v TO {reader}",
    VIEW,
    VIEW + "ALTER VIEW v SET (security_invoker)",
    "ALTER VIEW v SET (security_invoker); GRANT SELECT ON v, t TO {reader}",
    "GRANT pg_read_all_data TO {reader}",
    "GRANT SELECT ON t, root TO {reader};" + RLS.format("child") + RLS.format("leaf"),
])
def test_the_verdict_is_that_of_select(grant, grants):
    reader = grant(grants)
    for table in ("t", "root", "child", "leaf"):
        for query in ("SELECT * FROM {}", "SELECT id FROM {}", "SELECT 1 AS one FROM {}",
                      "SELECT id FROM {} WHERE tenant = 1", "SELECT md5(secret) FROM {}",
                      "SELECT id FROM {} WHERE false AND secret = 'a'", "TABLE closed.t"):
            query = query.format(table)
            assert outcome(lambda: snapshot_rows(reader, query=query)) == outcome(
                lambda: reader.result(query)), query
    assert outcome(lambda: snapshot_rows(reader, views="v")) == outcome(
        lambda: reader.result("TABLE v"))


@pytest.mark.parametrize("grants, options, missing", [
    (VIEW, {"views": "v", "row_filter": "secret = 'a'"}, "SELECT (secret) ON t"),
    (VIEW, {"views": "v", "route_by": "secret"}, "SELECT (secret) ON t"),
    ("GRANT SELECT (id) ON root TO {reader}", {"publications": "p"}, "SELECT (secret) ON root"),
    ("GRANT SELECT ON t TO {reader}", {"tables": "t"}, "SELECT ON child"),
    ("", {"tables": "leaf"}, "SELECT ON root"),
])
def test_other_options_need_the_callers_own_privilege(grant, grants, options, missing):
    assert outcome(lambda: snapshot_rows(grant(grants), **options)) == "denied"
    assert snapshot_rows(grant(f"GRANT {missing} TO {{reader}}"), **options)


def test_no_expression_runs_and_no_row_comes_before_a_refusal(grant):
    reader = grant("GRANT SELECT ON root TO {reader}")
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        reader("SELECT filterdecode.snapshot('query', %s) LIMIT 1",
               "SELECT id / 0 FROM root; TABLE t")


@pytest.mark.parametrize("grants, options, exempt", [
    ("GRANT SELECT ON t TO {reader};" + RLS.format("t"), {"query": "TABLE t"}, "reader"),
    ("GRANT SELECT ON root TO {reader};" + RLS.format("root"), {"tables": "root"}, "reader"),
    ("GRANT SELECT ON root TO {reader};" + RLS.format("root"), {"tables": "leaf"}, "reader"),
    (VIEW + RLS.format("t"), {"views": "v"}, "owner"),
    (VIEW + RLS.format("t") + "GRANT SELECT ON t TO {reader}; ALTER ROLE {owner} BYPASSRLS",
     {"views": "v", "route_by": "secret"}, "reader"),
])
def test_row_security_is_refused(grant, grants, options, exempt):
    with pytest.raises(psycopg2.errors.InsufficientPrivilege, match="row-level security"):
        snapshot_rows(grant(grants), **options)
    assert snapshot_rows(grant(f"ALTER ROLE {{{exempt}}} BYPASSRLS"), **options)
