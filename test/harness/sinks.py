"""The program's targets that keep events, files and Kafka, and readers of them."""

import ctypes
import json
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from harness.database import Database, Event, parse_json
from harness.program import Copy
from harness.server import wait_until

PRODUCE = 0  # a request's number in Kafka's protocol


class SinkCopy(Copy):
    """A copy whose target is no database. "always" is given to every command."""

    def __init__(self, source: Database, target: str, *always: str) -> None:
        super().__init__(source, source)
        self.ends = [source.dsn(), target, *always]

    def once(self, *more: str, **options: str) -> str:
        """Also waits for the walsender to go, so that a test can drop the slot."""
        said = super().once(*more, **options)
        wait_until(lambda: not self.source("SELECT 1 FROM pg_replication_slots"
                                           " WHERE active AND database = current_database()"),
                   "the slot's release")
        return said


def lsn_number(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def transactions(data: bytes) -> list[list[Event]]:
    """A file's events, from each begin to its commit. Positions must rise."""
    found: list[list[Event]] = []
    for event in map(parse_json, data.decode().split("\n")[:-1]):
        assert (event["op"] == "begin") == (not found or found[-1][-1]["op"] == "commit")
        if event["op"] == "begin":
            assert not found or lsn_number(event["lsn"]) > lsn_number(found[-1][0]["lsn"])
            found.append([])
        found[-1].append(event)
    assert not data or data.endswith(b"\n") and found[-1][-1]["op"] == "commit"
    assert all(each[0]["lsn"] == each[-1]["lsn"] for each in found)
    return found


def file_events(path: Path) -> list[Event]:
    """Those of a file and of all that were rotated from it, without begin and commit."""
    parts = [*sorted(path.parent.glob(path.name + ".*")), path]
    return [event for each in transactions(b"".join(map(Path.read_bytes, parts)))
            for event in each[1:-1]]


def bag(rows: list[Event]) -> Counter[str]:
    return Counter(json.dumps(row, sort_keys=True, default=str) for row in rows)


def replay(events: list[Event], table: str) -> Counter[str]:
    """The rows that a table's events leave, in either format. It needs whole old rows."""
    rows: Counter[str] = Counter()
    for event in events:
        if event.get("source", event).get("table") != table:
            continue
        if event["op"] in ("truncate", "t"):
            rows.clear()
        if old := event.get("old") or event.get("before"):
            assert bag([old]) <= rows, event
            rows.subtract(bag([old]))
        if new := event.get("new") or event.get("after"):
            rows.update(bag([new]))
    return +rows


@dataclass(frozen=True)
class Record:
    partition: int
    key: Any
    value: Any
    headers: dict[str, Optional[str]]


def without_repeats(records: list[Record]) -> list[Record]:
    """As the manual tells a reader to."""
    last: dict[int, str] = defaultdict(str)
    kept = []
    for record in records:
        if (position := str(record.headers["position"])) > last[record.partition]:
            last[record.partition] = position
            kept.append(record)
    return kept


class MockCluster:
    """librdkafka's, in this process and on loopback. Use as a context manager."""

    def __init__(self, brokers: int = 3) -> None:
        self.brokers = range(1, brokers + 1)
        self._library = library = ctypes.CDLL("librdkafka.so.1")
        for name in "conf_new", "new", "mock_cluster_new":
            getattr(library, f"rd_kafka_{name}").restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        settings = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"0", None, ctypes.c_size_t(0))
        self._handle = ctypes.c_void_p(library.rd_kafka_new(0, settings, None, ctypes.c_size_t(0)))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._handle, brokers))
        self.servers = self.call("cluster_bootstraps").decode()

    def __enter__(self) -> "MockCluster":
        return self

    def __exit__(self, *exception: object) -> None:
        self.call("cluster_destroy")
        self._library.rd_kafka_destroy(self._handle)

    def call(self, function: str, *arguments: Any) -> Any:
        return getattr(self._library, f"rd_kafka_mock_{function}")(self._cluster, *arguments)

    def each_broker(self, function: str, *arguments: Any) -> None:
        for broker in self.brokers:
            assert self.call(f"broker_{function}", broker, *arguments) == 0

    def fail_produce(self, *errors: int) -> None:
        """The next requests to produce get these errors."""
        self.call("push_request_errors_array", PRODUCE, ctypes.c_size_t(len(errors)),
                  (ctypes.c_int * len(errors))(*errors))

    def kcat(self, *arguments: str) -> str:
        return subprocess.run(["kcat", "-q", "-b", self.servers, *arguments],
                              env={"PATH": "/usr/bin:/bin"}, stdout=subprocess.PIPE, check=True,
                              timeout=60).stdout.decode()

    def topics(self) -> list[str]:
        return sorted(each["topic"] for each in json.loads(self.kcat("-LJ"))["topics"])

    def read(self, topic: str) -> list[Record]:
        records = []
        output = self.kcat("-CJe", "-Xfetch.wait.max.ms=5", "-t", topic)
        for each in map(json.loads, output.split("\n")[:-1]):
            headers = each.get("headers", [])
            key, value = (each[name] and parse_json(each[name]) for name in ("key", "payload"))
            records.append(Record(each["partition"], key, value,
                                  dict(zip(headers[::2], headers[1::2]))))
        return records
