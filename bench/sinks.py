"""The filterdecode program's files and Kafka, against pg_recvlogical -f."""

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from harness.database import Database
from harness.program import ENVIRONMENT
from harness.sinks import MockCluster, SinkCopy

from bench import data
from bench.measure import Failure
from bench.program import Contestant, race, race_table
from bench.studies import Findings, Study
from bench.targets import Verdict

RECVLOGICAL, FILES, KAFKA = "pg_recvlogical -f", "filterdecode to files", "filterdecode to Kafka"
PARTITIONS = 4


def require_rows(found: int, rows: int, who: str) -> None:
    if found != rows:
        raise Failure(f"{who} wrote {found} of {rows} rows")


def inserts(folder: Path) -> int:
    """Counts those in a folder's files, and removes the files."""
    count = 0
    for path in folder.glob("*.jsonl"):
        count += path.read_bytes().count(b'{"op":"insert"')
        path.unlink()
    return count


def recvlogical(db: Database, folder: Path, rows: int) -> Contestant:
    def run() -> float:
        end = db.value("SELECT pg_current_wal_flush_lsn()")
        started = time.perf_counter()
        subprocess.run([*slot.recvlogical_command({}), "-f", str(folder / "all.jsonl"), "-E", end],
                       env=ENVIRONMENT, check=True)
        seconds = time.perf_counter() - started
        require_rows(inserts(folder), rows, RECVLOGICAL)
        return seconds

    folder.mkdir()
    slot = db.slot()
    return run


def timed_once(copy: SinkCopy) -> float:
    started = time.perf_counter()
    copy.run("copy", "--once")
    return time.perf_counter() - started


def files(db: Database, folder: Path, rows: int) -> Contestant:
    def run() -> float:
        seconds = timed_once(copy)
        require_rows(inserts(folder), rows, FILES)
        return seconds

    copy = SinkCopy(db, f"dir:{folder}")
    copy.once()
    return run


def kafka(db: Database, cluster: MockCluster, prefix: str, rows: int) -> Contestant:
    """The mock keeps only a partition's last records, so their offsets give the count."""
    def run() -> float:
        seconds = timed_once(copy)
        ends = cluster.kcat("-Q", *(f"-t{topic}:{number}:-1" for number in range(PARTITIONS)))
        require_rows(sum(int(line.split()[-1]) for line in ends.splitlines()), rows, KAFKA)
        return seconds

    topic = f"{prefix}.public.orders"
    cluster.call("topic_create", topic.encode(), PARTITIONS, 1)
    copy = SinkCopy(db, f"kafka://{cluster.servers}/{prefix}")
    copy.once()
    return run


def catch_up(db: Database, rows: int, runs: int) -> Findings:
    """Every run has its own slot and target, and all of them wait for the same WAL."""
    orders = data.Orders()
    orders.create(db)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, MockCluster(1) as cluster:
        contestants = {
            RECVLOGICAL: [recvlogical(db, Path(name, f"plain{run}"), rows) for run in range(runs)],
            FILES: [files(db, Path(name, f"files{run}"), rows) for run in range(runs)],
            KAFKA: [kafka(db, cluster, f"run{run}", rows) for run in range(runs)]}
        orders.insert(db, 1, rows)
        db("CHECKPOINT")
        seconds = race(contestants)

    ratio = median(seconds[FILES]) / median(seconds[RECVLOGICAL])
    rate = rows / median(seconds[KAFKA])
    goal = min(200_000, rows / median(seconds[FILES]) / 2)
    return race_table(seconds), [
        Verdict("files take at most 1.3x the time of pg_recvlogical -f", f"{ratio:.2f}x",
                ratio <= 1.3),
        Verdict("Kafka takes 200,000 events a second, or half the files' rate if that is lower",
                f"{rate:,.0f} a second", rate >= goal)]


SINK_STUDIES = [
    Study("copy-events", "inserts, 1,000 a transaction, written to a file and to librdkafka's mock"
          " broker on the same machine", 1_000_000, catch_up),
]
