"""Runs "make installcheck", the tests in sql/ and specs/, on a throwaway server."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.database import Session
from harness.server import Server

ROOT = Path(__file__).resolve().parents[2]


def installcheck(server, folder):
    # The link has no space in its path, as the checkout may.
    (folder / "source").symlink_to(ROOT)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PG", "MAKE"))}
    environment.update(PGHOST=str(server.folder), PGPORT=str(server.port), PGUSER="postgres")
    return subprocess.run(
        ["make", "-f", "source/Makefile", f"PG_CONFIG={server.bindir}/pg_config", "installcheck"],
        cwd=folder, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def test_every_file_passes_and_no_slot_is_left(server, tmp_path):
    result = installcheck(server, tmp_path)

    diffs = [*tmp_path.glob("regression.diffs"), *tmp_path.glob("output_iso/regression.diffs")]
    assert result.returncode == 0, "".join(map(Path.read_text, diffs)) or result.stdout
    assert re.findall(r"All (\d+) tests passed", result.stdout) == [
        str(len(list(ROOT.glob(pattern)))) for pattern in ("sql/*.sql", "specs/*.spec")]
    assert not Session(server.connect())(
        "SELECT 1 FROM pg_replication_slots WHERE slot_name LIKE 'filterdecode%'")


def test_the_wrong_wal_level_is_explained(tmp_path):
    with Server(wal_level="replica") as server:
        result = installcheck(server, tmp_path)

    assert result.returncode != 0
    assert "ALTER SYSTEM SET wal_level = logical;" in result.stdout
    assert not (tmp_path / "results").exists()


def test_a_plugin_that_is_not_allowed_is_explained(db, tmp_path):
    if not db("SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries'"):
        pytest.skip("this minor release allows every plugin")
    with Server(output_plugin_libraries="pgoutput, test_decoding") as server:
        result = installcheck(server, tmp_path)

    assert result.returncode != 0
    assert "output_plugin_libraries = pgoutput, test_decoding, filterdecode;" in result.stdout
