"""Runs a client into a file, and measures it and its server process."""

import mmap
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Iterator

from harness.database import Database
from harness.server import wait_until

from bench.data import MARK

MB = 1024 * 1024


class Failure(Exception):
    """A contender failed, or delivered the wrong output."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    spilled_mb: float = 0


@dataclass(frozen=True)
class Timing:
    """The medians of a contender's runs."""

    seconds: float
    fastest: float
    slowest: float
    cpu_seconds: float
    peak_mb: float
    spilled_mb: float
    output_bytes: int

    @staticmethod
    def of(samples: list[Sample], output_bytes: int) -> "Timing":
        seconds = [sample.seconds for sample in samples]
        return Timing(median(seconds), min(seconds), max(seconds),
                      median(sample.cpu_seconds for sample in samples),
                      median(sample.peak_mb for sample in samples),
                      median(sample.spilled_mb for sample in samples), output_bytes)


def psql_command(db: Database, sql: str) -> list[str]:
    return [str(db.server.bindir / "psql"), "-XAtq", "-v", "FETCH_COUNT=1000",
            "-d", db.dsn(), "-c", sql]


def run_client(db: Database, command: list[str], output: Path) -> Sample:
    """Appends to the output. The server's side is logged by bench_usage.c."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    logged = len(db.server.log())

    with open(output, "ab") as file:
        started = time.perf_counter()
        result = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, env=environment)
        seconds = time.perf_counter() - started
    if result.returncode != 0:
        raise Failure(result.stderr.decode(errors="replace").strip())

    usage = wait_until(lambda: re.search(r"usage: (\S+) s, (\d+) kB", db.server.log()[logged:]),
                       "the server process's exit", timeout=10)
    return Sample(seconds, float(usage[1]), int(usage[2]) / 1024)


def delivered_ids(output: Path) -> Iterator[int]:
    if output.stat().st_size == 0:
        return iter(())
    with open(output, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return map(int, re.findall(MARK.encode() + rb"(\d+)", content))
