"""Flink's own debezium-json reader on our output. "make soak" provides its jars.

They have no Kafka connector, so kcat writes a topic's values to a file for it.
"""

import os
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness.sinks import MockCluster, SinkCopy

JARS = os.environ.get("FILTERDECODE_FLINK_JARS")
pytestmark = pytest.mark.skipif(not JARS, reason="FILTERDECODE_FLINK_JARS is not set")

ORDERS = """CREATE EXTENSION filterdecode;
            CREATE TABLE orders (
                id serial PRIMARY KEY, tenant text, amount numeric(30, 4) DEFAULT random() * 1e20,
                at timestamptz DEFAULT now() - random() * interval '999 days',
                seen timestamp DEFAULT clock_timestamp(), day date DEFAULT now(),
                scan bytea DEFAULT md5(random()::text)::bytea, tags int[] DEFAULT '{1,2}',
                doc jsonb DEFAULT '{"a": [1]}', paid bool DEFAULT false);
            ALTER TABLE orders REPLICA IDENTITY FULL;
            INSERT INTO orders (tenant) SELECT 'té' || i % 5 FROM generate_series(1, 300) i"""
COLUMNS = """id INT, tenant STRING, amount DECIMAL(30, 4), `at` TIMESTAMP_LTZ(6), seen TIMESTAMP(6),
             `day` DATE, scan BYTES, tags ARRAY<INT>, doc STRING, paid BOOLEAN"""
FILTER = "amount > 2e19"


def flink(path, query):
    return subprocess.run(
        ["java", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", f"{JARS}/*",
         Path(__file__).with_name("FlinkQuery.java"),
         f"""CREATE TABLE orders ({COLUMNS}) WITH (
                 'connector' = 'filesystem', 'path' = 'file://{path}', 'format' = 'debezium-json',
                 'debezium-json.timestamp-format.standard' = 'ISO-8601')""", query],
        capture_output=True, text=True, timeout=600, cwd=path.parent)


def write(db):
    rng = random.Random(1)
    for _ in range(600):
        db(rng.choice(["INSERT INTO orders (tenant) VALUES ('té' || {} % 7)",
                       "UPDATE orders SET amount = DEFAULT, paid = NOT paid WHERE id = {}",
                       "UPDATE orders SET id = DEFAULT, tenant = 'moved' WHERE id = {}",
                       "DELETE FROM orders WHERE id = {}"]).format(rng.randrange(500)))


def through_kafka(db):
    with MockCluster() as cluster:
        copy = SinkCopy(db, f"kafka://{cluster.servers}/shop")
        copy.once(row_filter=FILTER)
        write(db)
        copy.once()
        return cluster.kcat("-Ce", "-t", "shop.public.orders").split("\n")


def through_pg_recvlogical(db):
    slot = db.slot()
    rows = db.column("SELECT filterdecode.snapshot('format', 'debezium', 'row-filter', %s)", FILTER)
    write(db)
    return rows + slot.recvlogical(format="debezium", row_filter=FILTER).stdout.decode().split("\n")


@pytest.mark.parametrize("produce", [through_kafka, through_pg_recvlogical])
def test_flink_computes_the_totals_of_the_source(db, tmp_path, produce):
    db(ORDERS)
    (tmp_path / "events").write_text("".join(f"{line}\n" for line in produce(db) if line))
    result = flink(tmp_path / "events", """
        SELECT tenant, count(*), sum(amount), count(*) FILTER (WHERE paid), sum(tags[2]),
               DATE_FORMAT(max(`at`), 'yyyy-MM-dd HH:mm:ss.SSS'),
               DATE_FORMAT(max(seen), 'yyyy-MM-dd HH:mm:ss.SSSSSS'), min(`day`),
               max(DECODE(scan, 'UTF-8')), max(doc)
        FROM orders GROUP BY tenant""")
    assert result.returncode == 0, result.stderr

    totals = Counter()
    for line in result.stdout.splitlines():
        totals[line[3:-1]] += 1 if line[0] == "+" else -1
    assert sorted(totals.elements()) == sorted(db.column(f"""
        SELECT concat_ws(', ', tenant, count(*), sum(amount), count(*) FILTER (WHERE paid),
                         sum(tags[2]), to_char(max(at), 'YYYY-MM-DD HH24:MI:SS.MS'),
                         to_char(max(seen), 'YYYY-MM-DD HH24:MI:SS.US'), min(day),
                         max(encode(scan, 'escape')), max(doc::text))
        FROM orders WHERE {FILTER} GROUP BY tenant"""))


@pytest.mark.parametrize("statement, complaint", [
    ("ALTER TABLE orders REPLICA IDENTITY DEFAULT; UPDATE orders SET paid = true", "before"),
    ("TRUNCATE orders", 'Unknown "op" value "t"'),
    ("UPDATE orders SET amount = 'NaN'", "amount")], ids=["update", "truncate", "NaN"])
def test_flink_stops_where_check_warns(db, tmp_path, statement, complaint):
    db(ORDERS)
    slot = db.slot()
    db(statement)
    (tmp_path / "events").write_bytes(slot.recvlogical(format="debezium").stdout)
    result = flink(tmp_path / "events", "SELECT sum(amount) FROM orders")
    assert "Corrupt Debezium JSON message" in result.stderr
    assert complaint in result.stderr.split("Corrupt Debezium JSON message")[-1].split("\n", 1)[1]
