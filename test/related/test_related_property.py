"""Several writers, and readers that reconnect at random, against the join after each commit."""

import random
from collections import defaultdict

import pytest

from harness.database import option_pairs
from harness.soak import SOAK, amount
from harness.tenancy import JOINS, SCHEMA, RoutedCopies, TenantMigrations, TenantWrites, joined

TABLES = ", ".join(JOINS)
IN_REGION = "IN (SELECT id FROM tenants WHERE region = 'r1')"
QUERY = f"""
SELECT * FROM tenants WHERE region = 'r1';
SELECT * FROM projects WHERE tenant {IN_REGION};
SELECT * FROM tasks k WHERE EXISTS (
    SELECT 1 FROM projects p WHERE p.id = k.project AND tenant {IN_REGION});
SELECT * FROM comments WHERE (task, code) IN (
    SELECT id, code FROM tasks WHERE project IN (SELECT id FROM projects WHERE tenant {IN_REGION}))
"""

# The options, and the route and the condition of the same join.
RULES = {
    "by id": ({"root": "tenants", "tables": TABLES, "route_by": "id"}, "root.id", "true"),
    "by region": ({"root": "tenants", "tables": TABLES, "route_by": "region",
                   "row_filter": "region <> 'r0'"}, "root.region", "root.region <> 'r0'"),
    "one tenant": ({"root": "tenants", "tables": TABLES, "row_filter": "id = 2"},
                   "NULL", "root.id = 2"),
    "query": ({"query": QUERY}, "NULL", "root.region = 'r1'"),
}


def by_transaction(events):
    transactions = defaultdict(list)
    for event in events:
        if event["op"] == "begin":
            xid = event["xid"]
        elif event["op"] != "commit":
            transactions[xid].append(event)
    return transactions


def read_some(slot, options, count):
    """Consumes a few transactions, so that the next call must rewind through the rest."""
    return slot.db.column(
        "SELECT data::jsonb FROM pg_logical_slot_get_changes(%s, NULL, %s, VARIADIC %s::text[])",
        slot.name, count, [part for pair in options.items() for part in pair])


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize("seed", range(SOAK, SOAK + amount(2, 40)))
def test_each_route_equals_the_join_or_was_told(db, seed, moves):
    rng = random.Random(seed)
    db(SCHEMA)
    start = {name: joined(db, *rule[1:]) for name, rule in RULES.items()}
    late = db.slot()
    cut = {name: db.slot() for name in RULES}
    workload = TenantWrites(db, rng, moves)

    history, in_cuts = defaultdict(list), defaultdict(list)
    for xid in workload.commits(200):
        for name, rule in RULES.items():
            history[name].append((xid, joined(db, *rule[1:])))
        name = rng.choice(list(RULES))
        in_cuts[name] += read_some(cut[name], RULES[name][0], rng.randint(1, 40))
    print("\n".join(workload.done))

    for name, (options, _, _) in RULES.items():
        transactions = by_transaction(db.column(
            "SELECT data::jsonb FROM pg_logical_slot_peek_changes(%s, NULL, NULL, VARIADIC %s)",
            late.name, [part for pair in options.items() for part in pair]))
        cut_transactions = by_transaction(in_cuts[name] + read_some(cut[name], options, None))
        copies = RoutedCopies(start[name])
        assert len(transactions) > 5
        for xid, expected in history[name]:
            print("checking", name, xid, transactions[xid])
            assert cut_transactions[xid] == transactions[xid]
            copies.apply(transactions[xid])
            assert moves or copies.told == []
            copies.check(expected)


@pytest.mark.parametrize("seed", range(SOAK, SOAK + amount(2, 40)))
def test_that_holds_under_ddl_and_changes_of_the_feed(db, seed):
    rng = random.Random(seed)
    db(SCHEMA + "CREATE TABLE in_force AS SELECT 'by id' AS rule")
    slots = {"late": db.slot(), "cut": db.slot(), "prompt": db.slot()}
    set_feed = {name: db.value(
        "SELECT format('UPDATE in_force SET rule = %%L; "
        "SELECT filterdecode.set_feed(''f'', VARIADIC %%L::text[])', %s, %s)",
        name, option_pairs(options)) for name, (options, _, _) in RULES.items()}
    db(set_feed["by id"])
    start = joined(db, *RULES["by id"][1:])
    for slot in slots.values():
        slot.read(feed="f")
    workload = TenantMigrations(db, rng, list(set_feed.values()))

    history, events = [], defaultdict(list)
    for xid in workload.migrations(15):
        history.append((xid, joined(db, *RULES[db.value("TABLE in_force")][1:])))
        if rng.random() < 0.3:
            events["cut"] += read_some(slots["cut"], {"feed": "f"}, rng.randint(1, 40))
        if rng.random() < 0.5:
            events["prompt"] += read_some(slots["prompt"], {"feed": "f"}, None)
    print("\n".join(workload.done))

    for name, slot in slots.items():
        transactions = by_transaction(events[name] + read_some(slot, {"feed": "f"}, None))
        copies = RoutedCopies(start)
        for xid, expected in history:
            print("checking", name, xid, transactions[xid])
            copies.apply(transactions[xid])
            copies.check(expected)
