"""Random writes and DDL from several connections, read late, in cuts, and in progress."""

import json
import random
import re
from collections import defaultdict

import psycopg2
import pytest

from harness.database import changes, parse_json
from harness.migrated_copy import MigratedCopies, comparable
from harness.migrations import RULES, Migrations
from harness.soak import SOAK, amount

READERS = [(rule, with_schemas) for rule in RULES for with_schemas in (False, True)]


def options_of(rule, with_schemas):
    return {**RULES[rule].options, "include_schema": with_schemas, "missing_ok": "on"}


def by_transaction(events):
    """Leaves out type events, which each connection repeats."""
    transactions = defaultdict(list)
    for event in events:
        if event["op"] == "begin":
            xid = event["xid"]
        elif changes([event]) and event["op"] != "type":
            transactions[xid].append(event)
    return transactions


def outside(db, rows, notices):
    """The rows that the notices do not allow to be wrong."""
    where = " OR ".join(notice.get("where", "true") for notice in notices)
    return db.column(f"""SELECT r FROM jsonb_array_elements(%s) r, LATERAL (
        SELECT (r->>'day')::int AS day) columns WHERE ({where}) IS NOT TRUE""",
                     json.dumps(rows, default=str))


def follow(db, transactions, history, with_schemas):
    """Checks the copies after each commit, and reloads those that are stale."""
    copies = MigratedCopies(with_schemas)
    for xid, results in history:
        copies.apply(transactions.get(xid, []))
        if results is None:
            continue
        known = {name: rows for name, rows in results.items() if rows is not None}
        wrong = [name for name in copies.wrong(known) if results.get(name, []) is not None]
        assert wrong == [], xid
        for name, notices in list(copies.told.items()):
            if results.get(name, []) is not None:
                rows = known.get(name, [])
                assert (comparable(outside(db, copies.rows.get(name, []), notices))
                        == comparable(outside(db, rows, notices))), (xid, notices)
                copies.load(name, [dict(row) for row in rows])
                if name not in results:
                    del copies.rows[name]


def results_unless_locked(workload, rule):
    try:
        return workload.results(rule)
    except psycopg2.errors.LockNotAvailable:
        return None


def warned_tables(slot, rule):
    """Consumes in the pgoutput format, with transactions in progress."""
    slot.session.take_warnings()
    slot.messages("get_binary", {**RULES[rule].options, "missing_ok": "on", "proto_version": 2,
                                 "streaming": "on", "on_error": "skip"})
    return set(re.findall(r'the copy of table "(\S+)" is stale',
                          "".join(slot.session.take_warnings())))


@pytest.mark.parametrize("seed", range(SOAK, SOAK + amount(3, 60)))
def test_the_copy_equals_the_select_or_was_told(db, seed):
    rng = random.Random(seed)
    logged = len(db.server.log())
    workload = Migrations(db, rng)
    late = db.slot()
    cut = {reader: db.slot() for reader in READERS}
    streaming = db.session(options="-c logical_decoding_work_mem=64kB")
    in_progress = {rule: db.slot().through(streaming) for rule in ("query", "publication")}

    history, in_cuts, warned = defaultdict(list), defaultdict(list), {}
    for xid in workload.commits(170):
        for rule in RULES:
            history[rule].append((xid, results_unless_locked(workload, rule)))
        for rule, slot in in_progress.items():
            warned[rule, xid] = warned_tables(slot, rule)
        for reader in rng.sample(READERS, 1):
            in_cuts[reader] += cut[reader].events(**options_of(*reader))
    print("\n".join(workload.done))

    for reader in READERS:
        rule, with_schemas = reader
        lines = late.messages("peek", options_of(*reader))
        for secret in RULES[rule].secrets:
            assert [line for line in lines if secret in line] == [], reader
        transactions = by_transaction(map(parse_json, lines))
        in_cuts[reader] += cut[reader].events(**options_of(*reader))
        cut_transactions = by_transaction(in_cuts[reader])
        for xid in {*transactions, *cut_transactions}:
            assert cut_transactions.get(xid) == transactions.get(xid), (reader, xid)
        assert len(transactions) > 3
        if rule in in_progress and not with_schemas:
            for xid, _ in history[rule]:
                assert warned[rule, xid] >= {f"{event['schema']}.{event['table']}"
                                             for event in transactions.get(xid, [])
                                             if event["op"] == "stale"}, (reader, xid)
        print("following", reader)
        follow(db, transactions, history[rule], with_schemas)

    messages = db.take_warnings() + re.findall(r"WARNING: .*", db.server.log()[logged:])
    assert [message for message in messages if "SECRET" in message] == []
