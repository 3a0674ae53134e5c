"""After every commit the copy equals the SELECT, or the consumer has been told for a reason.

Each example draws a table, rules and a workload. The server's own SELECT gives the expected rows,
and a model of the replica identity says which rejections are due.
"""

import random
import re
from collections import Counter

import psycopg2
import pytest

from harness.replica import Replica, canonical
from harness.soak import SOAK

EXAMPLES = 30

COLUMNS = {"id": "int NOT NULL", "tenant": "int NOT NULL", "kind": "kind", "code": "varchar(4)",
           "n": "int", "body": "text", "secret": "text"}
OUTPUTS = ["tenant", "kind", "code", "n AS renamed", "body", "body", "md5(secret) AS secret",
           "md5(body) AS digest", "n * 2 + id AS sum", "'x' AS constant", "length(body) + n AS mix",
           "CASE WHEN n > 1 THEN kind::text END AS label"]
NARROW_FILTERS = ["tenant = {0}", "tenant = {0}", "{0}::bigint = tenant", "tenant IN ({0}, {1})",
                  "tenant <> {0}", "tenant = {0} AND id % 2 = 0", "id % 3 = {0} OR tenant = {1}"]
WIDE_FILTERS = ["kind = 'k{0}'", "code IN ('c{0}', 'c{1}', NULL)", "code = 'c{0}'", "n > {0}",
                "n IS NULL OR n = {0}", "tenant = {0} AND n <> {1}", "body LIKE '{0}%'"]
IDENTITIES = {"DEFAULT": {"id"}, "USING INDEX {}_wide": {"id", "tenant"}, "FULL": set(COLUMNS)}


def columns_in(sql):
    return set(re.findall(r"\w+", sql)) & set(COLUMNS)


class Example:
    def __init__(self, db, seed):
        self.db = db
        self.rng = random.Random(seed)
        self.schema = f"s{seed}"
        self.added = 0
        db(f"CREATE SCHEMA {self.schema}; SET search_path = {self.schema}, public")
        self.create_tables()
        self.draw_rules()

    def create_tables(self):
        rng = self.rng
        self.layout = rng.choice(["plain", "plain", "partitioned", "inherited"])
        self.logged = set(COLUMNS)  # by every identity that any leaf has had
        self.identity = rng.choice(list(IDENTITIES) + ["FULL"])
        self.keyed = self.identity != "FULL" or rng.random() < 0.6
        self.leaves = {"plain": ["t"], "partitioned": ["low", "high"],
                       "inherited": ["t", "child"]}[self.layout]
        if self.layout == "partitioned":
            self.create_table("t", "PARTITION BY RANGE (id)")
        for leaf in self.leaves:
            self.create_table(leaf)
            self.db(f"ALTER TABLE {leaf} ALTER body SET STORAGE EXTERNAL")
            if self.keyed:
                self.db(f"""ALTER TABLE {leaf} ADD PRIMARY KEY (id);
                            CREATE UNIQUE INDEX {leaf}_wide ON {leaf} (tenant, id)""")
            self.set_identity(leaf, self.identity)
        if self.layout == "partitioned":
            self.db("""ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (MINVALUE) TO (5);
                       ALTER TABLE t ATTACH PARTITION high DEFAULT""")
        elif self.layout == "inherited":
            self.db("ALTER TABLE child INHERIT t")

    def create_table(self, name, clause=""):
        columns = [f"{column} {type}" for column, type in COLUMNS.items()] + ["gone int"]
        self.rng.shuffle(columns)
        self.db(f"CREATE TABLE {name} ({', '.join(columns)}) {clause};"
                f"ALTER TABLE {name} DROP gone")

    def set_identity(self, leaf, identity):
        self.db(f"ALTER TABLE {leaf} REPLICA IDENTITY {identity.format(leaf)}")
        self.logged &= IDENTITIES[identity]

    def draw_filter(self):
        rng = self.rng
        wide = self.identity == "FULL" or self.options["upsert"] or rng.random() < 0.1
        template = rng.choice(NARROW_FILTERS + (WIDE_FILTERS if wide else []))
        return template.format(rng.randrange(3), rng.randrange(3))

    def draw_select(self):
        outputs = list(dict.fromkeys(self.rng.sample(OUTPUTS, self.rng.randint(1, 4))))
        if self.identity != "FULL" or self.rng.random() < 0.7:
            outputs.append(self.rng.choice(["id", "id AS ident"]))
        self.rng.shuffle(outputs)
        return outputs, self.draw_filter() if self.rng.random() < 0.9 else "true"

    def draw_rules(self):
        rng = self.rng
        self.options = {"upsert": rng.random() < (0.7 if self.identity == "DEFAULT" else 0.3),
                        "skip_unchanged": rng.random() < 0.4}
        if rng.random() < (0.05 if self.identity == "DEFAULT" else 0.4):
            self.options["route_by"] = rng.choice(
                ["tenant", "kind"] if self.identity == "FULL" else ["tenant"])
        if rng.random() < 0.3:
            self.options["row_filter"] = self.draw_filter()

        self.selects = {}
        if rng.random() < 0.5:
            self.selects[None] = outputs, where = self.draw_select()
            self.options["query"] = (
                f"SELECT {', '.join(outputs)} FROM {self.schema}.t WHERE {where}")
        if not self.selects or rng.random() < 0.3:
            self.options["views"] = f"{self.schema}.*"
            for number in range(rng.randint(1, 6)):
                self.selects[f"{self.schema}.v{number}"] = outputs, where = self.draw_select()
                self.db(f"CREATE VIEW v{number} AS "
                        f"SELECT {', '.join(outputs)} FROM t WHERE {where}")

    def draw_value(self, column):
        number = self.rng.randrange(3)
        if column in ("id", "tenant"):
            return str(self.rng.randrange(10) if column == "id" else number)
        if self.rng.random() < 0.15:
            return "NULL"
        return {"kind": f"'k{number}'", "code": f"'c{number}'", "n": str(number),
                "body": f"repeat('{number}', {self.rng.choice([1, 1, 2500])})",
                "secret": f"'s{number}'"}[column]

    def draw_write(self):
        rng = self.rng
        where = rng.choice([f"id % 3 = {rng.randrange(3)}", f"tenant = {rng.randrange(3)}"])
        [kind] = rng.choices(["insert", "update", "rekey", "delete", "truncate"],
                             [30, 40, 8, 8, 1])
        if kind == "insert":
            rows = ", ".join(f"({', '.join(map(self.draw_value, COLUMNS))})" for _ in range(3))
            table = rng.choice(self.leaves) if self.layout == "inherited" else "t"
            return (f"INSERT INTO {table} ({', '.join(COLUMNS)}) VALUES {rows} "
                    "ON CONFLICT DO NOTHING")
        if kind == "update":
            assignments = [f"{column} = {self.draw_value(column)}"
                           for column in rng.sample(list(COLUMNS)[1:], rng.randint(1, 2))]
            return f"UPDATE t SET {', '.join(assignments)} WHERE {where}"
        return {"rekey": f"UPDATE t SET id = {rng.randrange(12)} WHERE id = {rng.randrange(10)}",
                "delete": f"DELETE FROM t WHERE {where}", "truncate": "TRUNCATE t"}[kind]

    def alter(self):
        """DDL that leaves every rule's result as it is."""
        rng = self.rng
        leaf = rng.choice(self.leaves)
        self.added += 1
        if self.keyed and rng.random() < 0.3:
            self.set_identity(leaf, rng.choice([self.identity, "FULL", *IDENTITIES]))
            return
        self.db(rng.choice([
            f"ALTER TABLE t ADD extra{self.added} int DEFAULT 7",
            f"ALTER TABLE t DROP IF EXISTS extra{rng.randrange(self.added)}",
            f"CREATE INDEX ON {leaf} (n)",
            f"CLUSTER {leaf} USING {leaf}_wide" if self.keyed else f"ANALYZE {leaf}",
            "ALTER TABLE t RENAME n TO m; UPDATE t SET m = 1 WHERE id = 99; "
            "ALTER TABLE t RENAME m TO n",
            "GRANT SELECT ON ALL TABLES IN SCHEMA " + self.schema + " TO PUBLIC"]))

    def transact(self):
        """Returns the transaction's identifier."""
        self.db("BEGIN")
        xid = self.db.value("SELECT pg_current_xact_id()::text::bigint")
        for _ in range(self.rng.randint(1, 4)):
            if self.rng.random() < 0.12:
                self.alter()
            self.db("SAVEPOINT s")
            try:
                self.db(self.draw_write())
            except psycopg2.errors.UniqueViolation:
                self.db("ROLLBACK TO s")
            if self.rng.random() < 0.1:
                self.db("ROLLBACK TO s")
        self.db("COMMIT")
        return xid

    def expected(self, view):
        """Pairs of route and row."""
        outputs, where = self.selects[view]
        rows = self.db.result(
            f"SELECT {', '.join(outputs)}, {self.options.get('route_by', 'NULL')} AS route "
            f"FROM t WHERE ({where}) AND ({self.options.get('row_filter', 'true')})")
        return [(row.pop("route"), row) for row in rows]

    def copy_names(self, view):
        return [view] if view else [f"{self.schema}.t", f"{self.schema}.child"]

    def due_rejections(self, view):
        outputs, where = self.selects[view]
        filtered = columns_in(f"{where} {self.options.get('row_filter', '')}")
        needed = columns_in(self.options.get("route_by", ""))
        if not self.options["upsert"]:
            needed |= filtered
        due = set()
        if self.logged != set(COLUMNS):
            if not needed <= self.logged or not {"id", "id AS ident"} & set(outputs):
                due.add("42P10")
            if "body" in filtered | columns_in(" ".join(outputs)):
                due.add("55000")
        return due


def assert_same(held, expected, may_lack):
    """A row that moved in by an upsert may lack what it listed as unchanged."""
    unmatched = list(expected)

    def complete(route, row):
        for wanted_route, wanted in unmatched:
            if wanted_route == route and row.items() <= wanted.items() and (
                    wanted.keys() - row.keys() <= may_lack):
                unmatched.remove((route, wanted))
                return wanted
        return row

    # Whole rows choose first, since a parent and its child can hold the same key.
    held = sorted(held, key=lambda pair: -len(pair[1]))
    assert canonical([route, complete(route, row)] for route, row in held) == canonical(expected)


def run(db, seed, seen):
    example = Example(db, seed)
    slot = db.slot()
    history = {}
    for _ in range(10):
        xid = example.transact()
        history[xid] = {view: example.expected(view) for view in example.selects}

    try:
        unskipped, stopped_by = slot.peek(**example.options), None
    except psycopg2.Error as error:
        unskipped, stopped_by = None, error.pgcode
    events = slot.events(on_error="skip", **example.options)
    db("SELECT pg_drop_replication_slot(%s)", slot.name)

    skipped = [event for event in events if event["op"] == "skipped"]
    assert stopped_by == (skipped[0]["sqlstate"] if skipped else None)
    assert skipped or unskipped == [event for event in events if "table" in event]
    for event in skipped:
        assert event["action"] != "insert"
        assert event["sqlstate"] in example.due_rejections(event.get("view")), event
    seen.update(event.get("sqlstate", event["op"]) for event in events)
    seen.update(field for event in events for field in event)

    by_xid = {}
    for event in events:
        if event["op"] == "begin":
            transaction = by_xid.setdefault(event["xid"], [])
        transaction.append(event)
    assert by_xid.keys() <= history.keys()

    replica = Replica(tolerate_unknown_deletes=example.options["upsert"])
    may_lack = set()
    for xid, results in history.items():
        replica.apply(by_xid.get(xid, []))
        may_lack.update(name for event in by_xid.get(xid, []) if event["op"] == "upsert"
                        for name in event.get("unchanged", []))
        for view, expected in results.items():
            names = example.copy_names(view)
            if not replica.told.intersection(names):
                held = [pair for name in names for pair in replica.routed_rows(name)]
                assert_same(held, expected, may_lack)
                seen["compared rows"] += len(expected)


@pytest.mark.parametrize("batch", range(3 * SOAK))
def test_the_copy_equals_the_select(db, batch):
    db("CREATE TYPE kind AS ENUM ('k0', 'k1', 'k2')")
    seen = Counter()
    for seed in range(batch * EXAMPLES, (batch + 1) * EXAMPLES):
        print("seed", seed)
        run(db, seed, seen)
    assert seen["compared rows"] > 300
    assert {"insert", "update", "delete", "upsert", "old", "route", "view"} <= seen.keys()
