"""The target dir:, as its readers and its operator see it."""

import re
import resource
import subprocess
from urllib.parse import unquote

import pytest

from harness.database import Database
from harness.program import ENVIRONMENT
from harness.server import MAJOR, Server
from harness.sinks import SinkCopy, bag, file_events, replay, transactions

ORDERS = """CREATE TABLE orders (id int PRIMARY KEY, tenant text, n int);
            ALTER TABLE orders REPLICA IDENTITY FULL;
            INSERT INTO orders VALUES (1, 'a', 1), (2, 'b', 2)"""


@pytest.fixture
def files(db, tmp_path):
    return SinkCopy(db, f"dir:{tmp_path}")


def ops(path):
    return [event["op"] for event in file_events(path)]


def test_the_load_and_then_the_stream(db, files, tmp_path):
    db(ORDERS)
    twin = db.slot()
    files.once(row_filter="n > 1", big_numbers="string", include_position="on")
    db("INSERT INTO orders VALUES (3, 'c', 3), (4, 'd', 0); UPDATE orders SET n = n + 1")
    assert files.once() == ""

    load, change = transactions((tmp_path / "main.jsonl").read_bytes())
    assert load[0]["load"] and [event["new"]["id"] for event in load[1:-1]] == [2]
    assert change == twin.events(row_filter="n > 1", include_position="on")


def test_each_route_has_a_file_that_is_enough(db, files, tmp_path):
    db(ORDERS)
    with files.follow(route_by="tenant") as follower:
        db("UPDATE orders SET tenant = 'c' WHERE id = 1")
        db("TRUNCATE orders; INSERT INTO orders VALUES (5, 'a', 5)")
        follower.wait_until(lambda: '"id":5' in (tmp_path / "a.jsonl").read_text(), "the row")
    assert {path.stem: ops(path) for path in tmp_path.glob("*.jsonl")} == {
        "a": ["insert", "delete", "truncate", "insert"], "b": ["insert", "truncate"],
        "c": ["insert", "truncate"], "main": ["truncate"]}


def test_a_route_is_a_plain_name_whatever_it_holds(db, tmp_path):
    routes = ["acme.com", "A", "a", "", None, "null", "%null", "%empty", "main", "%6Dain", ".",
              "..", "../up", "/root", "-rf", ".filterdecode", "a.jsonl", "two\nlines", 'q"\\',
              "é", "e\u0301", "x" * 200, "x" * 300 + "1", "x" * 300 + "2", "ü" * 5000]
    db(ORDERS + "; DELETE FROM orders")
    folder = tmp_path / "deep" / "er"
    files = SinkCopy(db, f"dir:{folder}")
    for half in 0, 100:
        db("INSERT INTO orders SELECT i + %s, t FROM unnest(%s) WITH ORDINALITY u (t, i)",
           half, routes)
        files.once(route_by="tenant")

    found = []
    for path in set(tmp_path.rglob("*")) - {folder, folder.parent, folder / ".filterdecode",
                                            folder / "main.jsonl"}:
        assert path.parent == folder and re.fullmatch(r"[\w%][\w%.~-]*\.jsonl", path.name, re.A)
        first, second = (event["route"] for event in file_events(path))
        assert first == second
        assert not first or "~" in path.name or unquote(path.stem) == first
        found.append(first)
    assert sorted(found, key=repr) == sorted(routes, key=repr)


def test_routes_and_values_of_other_types(db, files, tmp_path):
    deep = "[" * 100 + '{"route": "x"}' + "]" * 100
    db("CREATE TABLE t (id int[] PRIMARY KEY, doc jsonb, big text)")
    db("INSERT INTO t VALUES ('{1,2}', %s, repeat('x', 300000))", deep)
    files.once(route_by="id")
    db("INSERT INTO t SELECT '{3}', doc, big FROM t")
    files.once()
    events = file_events(tmp_path / "%5B1%2C2%5D.jsonl") + file_events(tmp_path / "%5B3%5D.jsonl")
    assert replay(events, "t") == bag(db.result("TABLE t"))


def test_ten_thousand_routes_with_few_descriptors(db, files, tmp_path):
    def once(*options):
        subprocess.run([files.bindir / "filterdecode", "copy", "--once", *files.ends, *options],
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
                       env=ENVIRONMENT, check=True)

    db("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 10000)")
    once("-o", "route-by=id")
    db("UPDATE t SET n = id")
    once()
    for route in range(1, 10001):
        assert [[event["new"] for event in each[1:-1]]
                for each in transactions((tmp_path / f"{route}.jsonl").read_bytes())] == [
            [{"id": route, "n": None}], [{"id": route, "n": route}]]


def test_every_route_is_told_of_stale_until_a_resync(db, files, tmp_path):
    db(ORDERS)
    files.once("--slot=told", route_by="tenant")
    db("ALTER TABLE orders ADD plan text DEFAULT 'free'")
    assert 'the copy of "public.orders" is stale' in files.once()
    assert "stale since" in files.run("status").stdout
    db("INSERT INTO orders VALUES (3, 'late', 3)")
    files.once()
    db("SELECT filterdecode.resync('told')")
    db("INSERT INTO orders VALUES (4, 'cured', 4)")
    files.once()

    assert ops(tmp_path / "a.jsonl") == ["insert", "stale", "truncate", "insert"]
    assert ops(tmp_path / "late.jsonl") == ["stale", "insert", "truncate", "insert"]
    assert ops(tmp_path / "cured.jsonl") == ["insert"]


def test_skipped_reaches_each_route_once_a_transaction(db, files, tmp_path):
    db(ORDERS)
    files.once(query="SELECT id, tenant, 6 / n AS part FROM orders", route_by="tenant")
    db("UPDATE orders SET n = 0")
    assert "cannot deliver UPDATE" in files.run("copy", "--once", status=2).stderr
    assert "are being skipped" in files.once(on_error="skip")
    assert ops(tmp_path / "a.jsonl") == ["insert", "skipped"]
    assert ops(tmp_path / "main.jsonl") == ["skipped", "skipped"]


def test_skipped_reaches_each_route_again_after_a_truncate(db, files, tmp_path):
    db(ORDERS)
    files.once(query="SELECT id, tenant, 6 / n AS part FROM orders", route_by="tenant",
               on_error="skip")
    db("UPDATE orders SET n = 0; TRUNCATE orders; INSERT INTO orders VALUES (3, 'late', 0)")
    db("INSERT INTO orders VALUES (4, 'late', 4)")
    files.once()
    assert ops(tmp_path / "a.jsonl") == ["insert", "skipped", "truncate", "skipped"]
    assert ops(tmp_path / "late.jsonl") == ["skipped", "insert"]


def test_a_new_route_is_told_of_a_table_that_replaced_a_dropped_one(db, files, tmp_path):
    db(ORDERS + """; CREATE TABLE gone (tenant text PRIMARY KEY); CREATE SCHEMA next;
       CREATE TABLE next.orders (tenant text, id int, PRIMARY KEY (tenant, id));
       INSERT INTO next.orders VALUES ('late', 1)""")
    files.once(tables="public.*", route_by="tenant")
    db("DROP TABLE orders, gone; ALTER TABLE next.orders SET SCHEMA public")
    db("INSERT INTO orders VALUES ('late', 2)")
    files.once()
    assert [(event["op"], event["table"]) for event in file_events(tmp_path / "late.jsonl")] == [
        ("stale", "orders"), ("insert", "orders")]


def test_the_notice_for_new_routes_follows_a_rename(db, files, tmp_path):
    db(ORDERS)
    files.once("--slot=renamed", route_by="tenant", include_schema="on", row_filter="n > 1")
    files.once(route_by="tenant")
    db("ALTER TABLE orders RENAME TO purchases")
    db("INSERT INTO purchases VALUES (3, 'late', 3)")
    files.once()
    assert [(event["op"], event["table"]) for event in file_events(tmp_path / "late.jsonl")] == [
        ("stale", "purchases"), ("insert", "purchases")]
    db("SELECT filterdecode.resync('renamed')")
    db("INSERT INTO purchases VALUES (4, 'cured', 4)")
    files.once()
    assert ops(tmp_path / "cured.jsonl") == ["insert"]


def test_schema_events_and_a_new_rule(db, files, tmp_path):
    db(ORDERS)
    files.once(route_by="tenant", include_schema="on", actions="insert")
    db("ALTER TABLE orders ADD plan text DEFAULT 'free'; DELETE FROM orders")
    files.once()
    assert ops(tmp_path / "a.jsonl") == ["insert", "schema"]
    files.once(route_by="tenant", row_filter="n > 1")
    assert ops(tmp_path / "a.jsonl")[-1] == "stale"


def test_a_lost_slot_gives_a_truncate_and_a_load(db, files, tmp_path):
    db(ORDERS)
    db('CREATE VIEW "v 1" AS TABLE orders; CREATE VIEW v2 AS SELECT tenant FROM orders')
    files.once("--slot=lost", views='"v 1", v2', route_by="tenant")
    db("SELECT pg_drop_replication_slot('lost')")
    db("DELETE FROM orders WHERE id = 1")
    assert "the slot is gone" in files.once()
    for route, expected in ("a", ["insert", "truncate"]), ("b", ["insert", "truncate", "insert"]):
        for view in 'public."v 1"', "public.v2":
            assert [(event["op"], event["table"])
                    for event in file_events(tmp_path / f"{route}.jsonl")
                    if event["view"] == view] == [(op, "orders") for op in expected]


def test_a_table_that_is_withheld_is_stale_from_the_load_on(db, files, tmp_path):
    db(ORDERS + "; CREATE TABLE other AS TABLE orders; ALTER TABLE other REPLICA IDENTITY FULL")
    files.once("--slot=withheld", masks="*.* = value; orders.n = 0")
    db("ALTER TABLE orders DROP n")
    db("SELECT pg_drop_replication_slot('withheld')")
    files.once()
    events = file_events(tmp_path / "main.jsonl")[4:]
    assert [(event["table"], event["op"]) for event in events] == [
        ("orders", "truncate"), ("orders", "stale"),
        ("other", "truncate"), ("other", "insert"), ("other", "insert")]


def test_related_tables_go_to_the_file_of_their_root(db, files, tmp_path):
    db(ORDERS + """; CREATE TABLE items (id int PRIMARY KEY, order_id int REFERENCES orders);
       ALTER TABLE items REPLICA IDENTITY FULL; INSERT INTO items VALUES (1, 1);
       CREATE TABLE plans (id int PRIMARY KEY); INSERT INTO plans VALUES (1)""")
    files.once(root="orders", route_by="tenant", shared_tables="plans")
    db("INSERT INTO items VALUES (2, 2)")
    files.once()
    for name, order in ("a", 1), ("b", 2):
        assert replay(file_events(tmp_path / f"{name}.jsonl"), "items") == bag(
            db.result(f"SELECT * FROM items WHERE order_id = {order}"))
    assert [event["table"] for event in file_events(tmp_path / "main.jsonl")] == ["plans"]


@pytest.mark.skipif(MAJOR < 16, reason="a standby cannot decode")
def test_a_standby_decodes(tmp_path):
    with Server() as primary:
        db = Database(primary)
        db(f"{ORDERS}; CREATE EXTENSION filterdecode")
        db("SELECT filterdecode.set_feed('s', 'route-by', 'tenant')")
        with Server(primary, hot_standby_feedback="on") as standby:
            files = SinkCopy(db, f"dir:{tmp_path}")
            files.ends[0] = standby.dsn(db.name)
            with files.start("--slot=s") as follower:
                follower.wait_until(lambda: db("SELECT pg_log_standby_snapshot()")
                                    and "following" in follower.output(), "the load")
                db("DELETE FROM orders")
                follower.wait_until(lambda: "delete" in (tmp_path / "b.jsonl").read_text(), "it")
    assert ops(tmp_path / "b.jsonl") == ["insert", "delete"]


def test_rotation(db, files, tmp_path):
    db(ORDERS)
    files.once("--rotate-size=2kB")
    for _ in range(40):
        db("UPDATE orders SET n = n + 1")
    files.once()
    rotated = sorted(tmp_path.glob("main.jsonl.*"))
    assert len(rotated) > 5
    for path in rotated:
        high, low = transactions(path.read_bytes())[-1][0]["lsn"].split("/")
        assert path.suffix == f".{high:0>8}{low:0>8}" and 2048 <= path.stat().st_size < 2700
    assert replay(file_events(tmp_path / "main.jsonl"), "orders") == bag(db.result("TABLE orders"))


def test_status_and_drop(db, files, tmp_path):
    db(ORDERS)
    assert "has no copy" in files.run("status", status=2).stderr
    with files.follow():
        assert re.search(r"state: +following\nslot: .*\nlag: ", files.run("status").stdout)
        assert "is running for this target" in files.run("drop", status=2).stderr
    assert re.search("state: +stopped", files.run("status").stdout)
    files.run("drop")
    assert (files.slots(), files.feeds(), len(ops(tmp_path / "main.jsonl"))) == ([], [], 2)
    assert "was dropped" in files.run("copy", status=2).stderr


def test_drop_of_a_directory_that_is_gone(db, tmp_path):
    files = SinkCopy(db, f"dir:{tmp_path}/a")
    files.once()
    (tmp_path / "a").rename(tmp_path / "b")
    files.run("drop")
    assert files.slots() == [] and not (tmp_path / "a").exists()


def test_refusals(db, server, files, tmp_path):
    def refusal(*arguments, **options):
        return files.run(*arguments, status=2, **options).stderr

    db(ORDERS)
    for command in "verify", "finish":
        assert "needs a PostgreSQL target" in refusal(command)
    assert "only for a kafka" in refusal("copy", "-Xa=b")
    assert "--rotate-size must be" in refusal("copy", "--rotate-size=1XB")
    assert "cannot have format" in refusal("copy", format="debezium")
    (tmp_path / "mine.jsonl").write_text("{}\n")
    assert "but no copy" in refusal("copy")
    (tmp_path / "mine.jsonl").rename(tmp_path / "aside")
    assert files.slots() == []

    files.once("--slot=refused", tables="orders")
    assert "on-error" in refusal("copy", on_error="maybe")
    with Database(server) as other:
        assert "another database" in SinkCopy(other, files.ends[1]).run("copy", status=2).stderr
    (tmp_path / "aside").rename(tmp_path / "mine.jsonl")
    assert "is not a file of events" in refusal("copy")
    assert (tmp_path / "mine.jsonl").read_text() == "{}\n"
    (tmp_path / "mine.jsonl").unlink()
    files.once()

    db("SELECT pg_drop_replication_slot('refused'), filterdecode.drop_feed('refused')")
    assert "has lost feed" in refusal("copy", on_error="skip")
    state = tmp_path / ".filterdecode"
    text = state.read_text()
    state.write_text(text.replace("version 1", "version 2"))
    assert "format version 2" in refusal("copy")
    state.write_text(text[:-4])
    assert "damaged" in refusal("status")
