"""Each race: its data, its contenders and its targets."""

from dataclasses import dataclass
from typing import Callable

from harness.database import Database

from bench import data
from bench.contenders import (
    CEILING, EVERY_ROW, FLOOR, OUR_PGOUTPUT, OUR_WAL2JSON, OURS, PGOUTPUT, PGOUTPUT_BINARY,
    TEST_DECODING, UNBATCHED, WAL2JSON_1, WAL2JSON_2, Contender, ours, pgoutput, reading_ahead,
    subscription, without_prefilter)
from bench.data import Orders
from bench.targets import Faster, NoSpill, SameMemory, Target, Within


@dataclass(frozen=True)
class Workload:
    name: str
    description: str
    rows: int
    load: Callable[[Database, int], None]
    contenders: list[Contender]
    targets: list[Target]
    repeats: int = 1  # multiplies the runs of a race that noise could decide


READ_AHEAD = reading_ahead(OURS)
HEADLINERS = [FLOOR, CEILING, OURS, READ_AHEAD, OUR_PGOUTPUT, PGOUTPUT, WAL2JSON_2]
RIVALS = [OURS, PGOUTPUT, WAL2JSON_2]
AHEAD: list[Target] = [Faster("pgoutput"), Faster("wal2json-2")]

ONE_TENANT = f"{EVERY_ROW} WHERE tenant = 7"
MASKED = "SELECT id, ref, region, amount, placed, md5(email) AS email FROM orders"
THREE_MASKS = """orders.* = value; orders.email = fake_email(value);
                 orders.token = fake_uuid(value); orders.note = fake_text(value)"""
PASSING = ours(publications="all_rows")
TENANTS = range(100)
VIEWS = range(1000)


def headline(than_pgoutput: float, than_wal2json: float, ceiling: float = 1.2) -> list[Target]:
    return [Faster("pgoutput", than_pgoutput), Faster("wal2json-2", than_wal2json),
            Within("ceiling", ceiling), Faster("pgoutput", who=OUR_PGOUTPUT.name)]


def publication(name: str, narrowing: str) -> str:
    return f"CREATE PUBLICATION {name} FOR TABLE orders {narrowing} WITH (publish = 'insert');"


def sparse(suffix: str, size: str, rows: int, per_transaction: int, times: float,
           times_ahead: float) -> list[Workload]:
    """Two races for 1% of the rows: by a filter, and by leaving out the table of the others."""
    def race(name: str, description: str, load: Orders, expected: str) -> Workload:
        us = ours(expected=expected, publications="some_rows")
        return Workload(
            name + suffix, f"inserts, {size}, {description}", rows, load,
            [us, reading_ahead(us), pgoutput("some_rows", expected)],
            [Faster("pgoutput", times), Faster("pgoutput", times_ahead, who=READ_AHEAD.name),
             *([NoSpill()] if per_transaction == rows else [])])

    return [race("filter", "of which a filter passes 1%",
                 Orders(per_transaction=per_transaction,
                        setup=publication("some_rows", "WHERE (tenant = 7)")), ONE_TENANT),
            race("excluded", "99% into a table that is not streamed",
                 Orders(per_transaction=per_transaction, one_in=100,
                        setup=publication("some_rows", "")), EVERY_ROW)]


def routed(name: str, column: str) -> Contender:
    return ours(name, route_by=column, actions="insert")


def view(name: str, condition: str) -> str:
    return f"CREATE VIEW {name} AS SELECT * FROM orders WHERE {condition};"


WORKLOADS = [
    Workload(
        "bulk", "inserts, 1,000 a transaction", 200_000, Orders(),
        [*HEADLINERS, UNBATCHED, OUR_WAL2JSON, PGOUTPUT_BINARY, WAL2JSON_1, TEST_DECODING],
        [*headline(1.6, 2.7), Faster("pgoutput", 4, who=READ_AHEAD.name),
         Faster("wal2json-2", 2, who=OUR_WAL2JSON.name),
         Faster("pgoutput", who=UNBATCHED.name), Faster("wal2json-2", who=UNBATCHED.name)]),
    Workload(
        "oltp", "inserts, one a transaction", 75_000, Orders(per_transaction=1), HEADLINERS,
        [*headline(1.4, 1.7, ceiling=1.1), Faster("pgoutput", 2.2, who=READ_AHEAD.name)]),
    Workload(
        "text", "inserts with a 1.4 kB note", 75_000, Orders(data.LONG_NOTE), HEADLINERS,
        headline(1.3, 2.4)),
    *sparse("", "1,000 a transaction", 400_000, 1000, 1.1, 4),
    *sparse("-oltp", "one a transaction", 150_000, 1, 1.5, 4.5),
    *sparse("-huge", "in one transaction", 1_000_000, 1_000_000, 3, 10),
    Workload(
        "passed", "inserts, of which a filter passes all", 100_000,
        Orders(setup=publication("all_rows", "WHERE (tenant >= 0)")),
        [PASSING, without_prefilter(PASSING)],
        [Within("filterdecode-no-prefilter", 1.03)], repeats=3),
    Workload(
        "tenants", "inserts for 100 tenants: one slot with route-by, or 100 filtered slots", 15_000,
        Orders(setup="".join(publication(f"t{n}", f"WHERE (tenant = {n})") for n in TENANTS)),
        [routed("filterdecode", "tenant"),
         PGOUTPUT.but(slots=tuple(subscription(f"t{n}") for n in TENANTS))],
        [Faster("pgoutput", 40)]),
    Workload(
        "routes", "inserts, routed by a column of 10 values or of 10,000", 150_000,
        Orders({"tenant": "10000 + i % 10", "account": "10000 + i % 10000"}),
        [routed("10-routes", "tenant"), routed("10000-routes", "account")],
        [Within("10-routes", 1.1, who="10000-routes")], repeats=3),
    Workload(
        "views", "inserts, all passed by one equality view or by one of 1,000", 200_000,
        Orders({"tenant": "1", "account": f"i % {len(VIEWS)}"},
               setup="CREATE SCHEMA lone; CREATE SCHEMA many;" + view("lone.v000", "tenant = 1")
               + "".join(view(f"many.v{n:03}", f"account = {n}") for n in VIEWS)),
        [ours("1-view", views="lone.*", actions="insert"),
         ours("1000-views", views="many.*", actions="insert")],
        [Within("1-view", 2, who="1000-views")]),
    Workload(
        "updates", "updates under REPLICA IDENTITY FULL", 50_000, data.full_updates,
        [rival.but(expected=f"{EVERY_ROW} UNION ALL {EVERY_ROW}") for rival in RIVALS], AHEAD),
    Workload(
        "masked", "inserts, as six columns with one hashed; pgoutput sends the six unhashed,"
        " and wal2json all twelve", 100_000,
        Orders(setup=publication("six", "(id, ref, region, amount, placed, email)")),
        [ours(query=MASKED), pgoutput("six"), WAL2JSON_2], AHEAD),
    Workload(
        "masks", "inserts, with keyed masks on three of twelve columns; pgoutput masks none",
        150_000, Orders(setup="CREATE EXTENSION filterdecode"),
        [ours(masks=THREE_MASKS), PGOUTPUT,
         ours("filterdecode-pgoutput", masks=THREE_MASKS, **subscription("everything"))],
        [Faster("pgoutput")]),
    Workload(
        "wide", "inserts of 200 columns, of which the first two and the last are output", 50_000,
        Orders(columns=data.wide_columns(200), setup=publication("three", "(id, ref, c200)")),
        [ours(publications="three"), pgoutput("three")], [Faster("pgoutput")]),
    Workload(
        "unicode", "inserts with 700 bytes of non-ASCII text", 50_000,
        Orders(data.UNICODE_NOTE), RIVALS, AHEAD),
    Workload(
        "escapes", "inserts with 700 bytes of text, of which JSON escapes 30%", 50_000,
        Orders(data.ESCAPED_NOTE), RIVALS, AHEAD),
    Workload(
        "tables", "inserts of two columns, ten into each of many tables", 100_000,
        data.many_tables, [FLOOR, *RIVALS],
        [Faster("pgoutput"), Faster("wal2json-2", 2), SameMemory("wal2json-2")]),
    Workload(
        "temp-tables", "inserts, each in a transaction that makes a temporary table", 3_000,
        data.temporary_tables,
        [OURS, ours("filterdecode-query", query="SELECT id, ref FROM orders WHERE id > 0",
                    include_schema="on"), PGOUTPUT],
        [Within("pgoutput", 2), Within("pgoutput", 2, who="filterdecode-query")]),
    Workload(
        "sql", "inserts, read with pg_logical_slot_get_binary_changes()", 100_000, Orders(),
        [rival.but(through_sql=True) for rival in RIVALS], AHEAD),
    Workload(
        "tenfold", "inserts, read whole or only their last tenth", 500_000, data.two_starts,
        [OURS, OURS.but(name="a-tenth", start=data.LAST_TENTH,
                        expected=f"{EVERY_ROW} WHERE id > (SELECT max(id) - max(id) / 10"
                                 " FROM orders)")],
        [Within("a-tenth", 11), SameMemory("a-tenth")]),
    Workload(
        "snapshot", "rows read by psql, from snapshot() or as to_jsonb of the same query", 100_000,
        data.vacuumed,
        [OURS.but(query="SELECT filterdecode.snapshot('query', 'SELECT * FROM orders')"),
         Contender("to_jsonb", query="SELECT to_jsonb(q) FROM (SELECT * FROM orders) q")],
        [Faster("to_jsonb")]),
]
