"""Under random publications and random writes, a copy built from the stream equals the SELECT."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass

import pytest

from harness.replica import Replica, canonical
from harness.soak import SOAK

ACTIONS = ["insert", "update", "delete", "truncate"]
COLUMNS = ["id", "region", "grade", "amount", "body"]

# Each leaf, then its ancestors upwards.
LINEAGES = [["public.plain"], ["side.other"], ["side.north", "public.root"],
            ["public.even", "side.rest", "public.root"], ["side.odd", "side.rest", "public.root"]]
LEAVES = [lineage[0] for lineage in LINEAGES]
PARTITIONED = ["public.root", "side.rest"]
WRITTEN = ["public.plain", "side.other", "public.root", "public.root"]

# What a filter may read, and so what a column list must have, under each identity.
LOGGED = {"key": COLUMNS[:2], "index": COLUMNS[:3], "full": COLUMNS[:4]}
CONDITIONS = {
    "id": ["id % 2 = 0", "id % 3 <> 1", "id > 12"],
    "region": ["region = 'n'", "region <> 'e'", "region IN ('n', 'w')"],
    "grade": ["grade < 2", "grade = 1", "grade BETWEEN 1 AND 2"],
    "amount": ["amount > 5", "amount IS NULL", "NOT (amount < 3)"],
}


def create_tables(db, rng, identity):
    definitions = ["id int NOT NULL", "region text NOT NULL", "grade int NOT NULL",
                   "amount numeric", "body text", "dropped int"]
    db("CREATE SCHEMA side; CREATE SEQUENCE ids")
    for table in PARTITIONED + LEAVES:
        method = {"public.root": "LIST (region)", "side.rest": "HASH (id)"}.get(table)
        db(f"""CREATE TABLE {table} ({', '.join(rng.sample(definitions, len(definitions)))})
                   {f'PARTITION BY {method}' if method else ''};
               ALTER TABLE {table} DROP dropped, ALTER body SET STORAGE EXTERNAL""")
    db("""ALTER TABLE root ATTACH PARTITION side.north FOR VALUES IN ('n');
          ALTER TABLE root ATTACH PARTITION side.rest DEFAULT;
          ALTER TABLE side.rest ATTACH PARTITION even FOR VALUES WITH (MODULUS 2, REMAINDER 0);
          ALTER TABLE side.rest ATTACH PARTITION side.odd FOR VALUES WITH (MODULUS 2, REMAINDER 1)
       """)
    for number, leaf in enumerate(LEAVES):
        if identity == "key" or rng.random() < 0.5:
            db(f"ALTER TABLE {leaf} ADD PRIMARY KEY (id, region)")
        if identity == "index":
            db(f"""CREATE UNIQUE INDEX identity{number} ON {leaf} (grade, id, region);
                   ALTER TABLE {leaf} REPLICA IDENTITY USING INDEX identity{number}""")
        elif identity == "full":
            db(f"ALTER TABLE {leaf} REPLICA IDENTITY FULL")


@dataclass
class Publication:
    via_root: bool
    schemas: list  # None for ALL TABLES
    members: dict  # table: (columns or None, filter or None)

    def covers_wholesale(self, table):
        return self.schemas is None or table.split(".")[0] in self.schemas

    def proposal(self, lineage):
        """The level that names the leaf, with its columns and filter; None if not covered."""
        covered = [level for level, table in enumerate(lineage)
                   if table in self.members or self.covers_wholesale(table)]
        if not covered:
            return None
        level = covered[-1] if self.via_root else 0
        columns, condition = self.members.get(lineage[level], (None, None))
        if condition is None or self.covers_wholesale(lineage[level]):
            condition = "true"
        return level, frozenset(columns or COLUMNS), condition

    def sql(self, name, actions):
        parts = [f"TABLES IN SCHEMA {schema}" for schema in self.schemas or []]
        for table, (columns, condition) in self.members.items():
            parts.append(f"TABLE {table}" + (f" ({', '.join(columns)})" if columns else "")
                         + (f" WHERE ({condition})" if condition else ""))
        return (f"CREATE PUBLICATION {name} FOR {', '.join(parts) or 'ALL TABLES'} WITH "
                f"(publish = '{', '.join(actions)}', publish_via_partition_root = {self.via_root})")


def random_filter(rng, identity):
    columns = rng.choices(LOGGED[identity], k=rng.randint(1, 2))
    return rng.choice([" AND ", " OR "]).join(rng.choice(CONDITIONS[name]) for name in columns)


def random_publication(rng, identity, column_list):
    via_root = rng.random() < 0.6
    if rng.random() < 0.07:
        return Publication(via_root, None, {})
    schemas = [rng.choice(["public", "side"])] if rng.random() < 0.2 else []
    members = {}
    for table in rng.sample(PARTITIONED + LEAVES, rng.randint(2, 5)):
        restrictable = via_root or table not in PARTITIONED
        members[table] = (
            column_list if restrictable and not schemas and rng.random() < 0.7 else None,
            random_filter(rng, identity) if restrictable and rng.random() < 0.85 else None)
    return Publication(via_root, schemas, members)


def queries_of(publications):
    """The SELECT for each name in the stream; None if the column lists disagree."""
    selects = defaultdict(list)
    for lineage in LINEAGES:
        proposals = sorted(filter(None, (each.proposal(lineage) for each in publications)),
                           key=lambda proposal: -proposal[0])
        if not proposals:
            continue
        level, columns, _ = proposals[0]
        winners = [proposal for proposal in proposals if proposal[0] == level]
        if any(other != columns for _, other, _ in winners):
            return None
        selects[lineage[level]].append(
            f"SELECT {', '.join(sorted(columns))} FROM {lineage[0]} "
            f"WHERE {' OR '.join(f'({condition})' for _, _, condition in winners)}")
    return {name: " UNION ALL ".join(parts) for name, parts in selects.items()}


NAMES = [f"p{number}{half}" for number in range(3) for half in "ab"]
XID = "SELECT pg_current_xact_id()::xid::text::bigint"


def publish(db, rng, identity):
    """Replaces the publications, each in two halves that share the actions.

    Returns the transaction that did it, and the SELECT for each name.
    """
    queries = None
    while queries is None:
        column_list = None if identity == "full" else (
            LOGGED[identity] + rng.sample(COLUMNS[3:], rng.randint(0, 2)))
        publications = [random_publication(rng, identity, column_list)
                        for _ in range(rng.randint(1, 3))]
        queries = queries_of(publications)
    statements = [f"DROP PUBLICATION IF EXISTS {', '.join(NAMES)}"]
    for number, publication in enumerate(publications):
        actions, cut = rng.sample(ACTIONS, 4), rng.randint(1, 4)
        statements += [publication.sql(f"p{number}a", actions[:cut]),
                       publication.sql(f"p{number}b", actions[cut:])]
    statements += [f"CREATE PUBLICATION {name}" for name in NAMES[2 * len(publications):]]
    return db.value("; ".join([*statements, XID])), queries


def random_values(rng):
    return {"id": "nextval('ids')", "region": f"'{rng.choice('news')}'",
            "grade": str(rng.randrange(4)), "amount": rng.choice(["NULL", "1.50", "4", "9.99"]),
            "body": rng.choices(["NULL", "'short'", f"repeat('{rng.randrange(9)}', 2500)"],
                                [6, 8, 1])[0]}


def random_write(rng, action, table):
    where = f"id % {rng.randint(3, 6)} = {rng.randrange(3)}"
    if action == "insert":
        rows = (f"({', '.join(random_values(rng).values())})" for _ in range(rng.randint(1, 5)))
        return f"INSERT INTO {table} ({', '.join(COLUMNS)}) VALUES {', '.join(rows)}"
    if action == "update":
        assigned = rng.sample(list(random_values(rng).items()), rng.randint(1, 3))
        return f"UPDATE {table} SET {', '.join(map(' = '.join, assigned))} WHERE {where}"
    return f"DELETE FROM {table} WHERE {where}" if action == "delete" else f"TRUNCATE {table}"


def random_transaction(rng):
    statements, depth = [], 0
    for _ in range(rng.randint(1, 9)):
        step = rng.choices(ACTIONS + ["savepoint", "unwind"], [14, 16, 4, 1, 5, 5])[0]
        if step == "savepoint":
            statements.append("SAVEPOINT s")
            depth += 1
        elif step != "unwind":
            tables = PARTITIONED + LEAVES if step == "truncate" else WRITTEN
            statements.append(random_write(rng, step, rng.choice(tables)))
        elif depth > 0:
            statements.append(rng.choice(["RELEASE s", "ROLLBACK TO s; RELEASE s"]))
            depth -= 1
    return "; ".join(statements or ["SELECT"])


def results(db, queries):
    selects = [f"(SELECT coalesce(jsonb_agg(r), '[]') FROM ({query}) r)"
               for query in queries.values()]
    return dict(zip(queries, db(f"SELECT {', '.join(selects)}")[0]))


def by_transaction(events):
    transactions = defaultdict(list)
    for event in events:
        if event["op"] not in ("begin", "commit"):
            transactions[event["xid"]].append(event)
    return transactions


def holds_toast(db):
    return db.value("SELECT " + " OR ".join(
        f"EXISTS (SELECT FROM {leaf} WHERE length(body) > 2000)" for leaf in LEAVES))


def check_transaction(may_lack_toast, sql, before, events, after):
    """Only a TOAST value that moves in, or a truncated partition, excuses a copy."""
    told = set()
    for event in events:
        name = f"{event['schema']}.{event['table']}"
        assert name in after, sql
        if event["op"] == "skipped":
            assert (event["action"], event["sqlstate"]) == ("update", "55000")
            assert may_lack_toast and all("body" in row for row in before[name])
            told.add(name)
        elif event["op"] == "stale":
            assert name in PARTITIONED and "TRUNCATE" in sql
            told.add(name)
    replica = Replica()
    for name, rows in before.items():
        replica.load(name, rows)
    replica.apply(event for event in events if f"{event['schema']}.{event['table']}" not in told)
    for name in after.keys() - told:
        assert canonical(replica.rows(name)) == canonical(after[name]), f"{name} after {sql}"


def check_redefinition(before, events, after):
    """Each copy whose rows are now others is stale, and none that neither side has."""
    assert {event["op"] for event in events} <= {"stale"}
    told = {f"{event['schema']}.{event['table']}" for event in events}
    names = before.keys() | after.keys()
    assert told <= names
    for name in names - told:
        assert canonical(before.get(name, [])) == canonical(after.get(name, [])), name


@pytest.mark.parametrize("seed", range(6 * SOAK))
def test_the_copy_equals_the_select_after_every_commit(db, seed):
    rng = random.Random(seed)
    identity = list(LOGGED)[seed % len(LOGGED)]
    create_tables(db, rng, identity)
    db(f"CREATE PUBLICATION {'; CREATE PUBLICATION '.join(NAMES)}")
    slot, history, events = db.slot(), [], []
    options = dict(publications=",".join(NAMES), on_error="skip", include_position="on")

    rows, redefinitions = {}, []
    for _ in range(12):
        xid, queries = publish(db, rng, identity)
        before, rows = rows, results(db, queries)
        redefinitions.append((xid, before, rows))
        for _ in range(10):
            sql = random_transaction(rng)
            may_lack_toast = identity != "full" and ("repeat" in sql or holds_toast(db))
            xid = db.value(f"BEGIN; {sql}; {XID}")
            db("COMMIT" if rng.random() < 0.9 else "ROLLBACK")
            before, rows = rows, results(db, queries)
            history.append((xid, may_lack_toast, sql, before, rows))
            if rng.random() < 0.03:
                events += slot.events(**options)
    events += slot.events(**options)

    transactions = by_transaction(events)
    for xid, before, after in redefinitions:
        check_redefinition(before, transactions.pop(xid, []), after)
    seen = Counter(event["op"] for written in transactions.values() for event in written)
    for xid, may_lack_toast, sql, before, after in history:
        check_transaction(may_lack_toast, sql, before, transactions.pop(xid, []), after)
    assert not transactions
    assert min(seen["insert"], seen["update"], seen["delete"]) > 5, seen
    assert seen["skipped"] + seen["stale"] < seen["insert"] / 4, seen


@pytest.mark.parametrize("seed", range(SOAK))
def test_publish_and_actions_leave_out_whole_source_operations(db, seed):
    rng = random.Random(seed)
    create_tables(db, rng, "full")
    publication = Publication(False, [], {"plain": (None, random_filter(rng, "full"))})
    subsets = [[action for bit, action in enumerate(ACTIONS) if mask >> bit & 1]
               for mask in range(1, 16)]
    for subset in subsets:
        db(publication.sql("_".join(subset) + "s", subset))
    everything = "_".join(ACTIONS) + "s"
    slot, sources = db.slot(), {}
    for action in rng.choices(ACTIONS, [8, 12, 3, 1], k=80):
        sources[db.value(f"{random_write(rng, action, 'plain')}; {XID}")] = action

    whole = slot.peek(publications=everything, include_position="on")
    assert len(whole) > 5
    for subset in subsets:
        expected = [event for event in whole if sources[event["xid"]] in subset]
        assert slot.peek(publications="_".join(subset) + "s", include_position="on") == expected
        assert slot.peek(publications=everything, actions=",".join(subset),
                         include_position="on") == expected
