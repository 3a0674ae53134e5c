"""What "make install" lays down. scripts/check-release runs this on installed copies too."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["pgoutput", "wal2json", "filterdecode"])
def test_a_stand_in_is_a_relative_link_to_the_plugin(server, name):
    libraries = Path(subprocess.check_output(
        [server.bindir / "pg_config", "--pkglibdir"], text=True).strip())
    link = libraries / "filterdecode-stand-in" / f"{name}.so"

    assert link.samefile(libraries / "filterdecode.so")
    assert not os.path.isabs(os.readlink(link))


def test_the_extension_can_be_created_and_called(db):
    db("CREATE EXTENSION filterdecode; CREATE TABLE t (id int PRIMARY KEY)")

    assert db("SELECT status FROM filterdecode.check('tables', 't')") == [("ok",)]
