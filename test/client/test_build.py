"""The plugin does not need what the program needs."""

import subprocess
from pathlib import Path

from harness.server import BINDIR

MAKEFILE = Path(__file__).resolve().parents[2] / "Makefile"


def test_without_libpq_make_says_so_and_leaves_the_program_out(tmp_path):
    (tmp_path / "source").symlink_to(MAKEFILE.parent)

    steps = subprocess.check_output(
        ["make", "--dry-run", "-f", "source/Makefile", f"PG_CONFIG={BINDIR}/pg_config",
         f"includedir={tmp_path}", "install"], cwd=tmp_path, text=True)

    assert "lacks: libpq-fe.h'" in steps
    assert "-o filterdecode.so" in steps and "client/" not in steps
