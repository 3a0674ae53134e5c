"""Profiles the server process that serves one contender."""

import subprocess
from pathlib import Path

from bench.contenders import Contender
from bench.race import Race

TOP_SYMBOLS = 50


def _report(recording: Path, sort: str, limit: int) -> str:
    text = subprocess.check_output(["perf", "report", "--input", str(recording), "--stdio",
                                    "--quiet", "--show-nr-samples", "--sort", sort], text=True)
    # Each line ends with dashes, in columns that need hardware counters.
    return "\n".join([line.rstrip(" -") for line in text.splitlines() if line.strip()][:limit])


def profile(race: Race, contender: Contender, recording: Path) -> str:
    """Follows the postmaster, so that the process is sampled from its start."""
    postmaster = (race.db.server.data / "postmaster.pid").read_text().split()[0]
    recording.parent.mkdir(exist_ok=True)
    race.run_once(race.prepare(contender), wrapper=[
        "perf", "record", "--quiet", "--no-buildid-cache", "--event", "cpu-clock",
        "--freq", "10000", "--output", str(recording), "--pid", postmaster, "--"])
    return "\n\n".join([_report(recording, "dso", 10),
                        _report(recording, "dso,symbol", TOP_SYMBOLS),
                        f"The recording is {recording}.\n"])
