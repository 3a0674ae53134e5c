"""What "make install" lays down. scripts/check-release runs this on installed copies too."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.database import Database
from harness.program import Copy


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


def test_the_program_makes_a_masked_copy(db):
    db("CREATE TABLE t (id int PRIMARY KEY, email text); INSERT INTO t VALUES (1, 'a@shop.test')")

    with Database(db.server) as target:
        Copy(db, target).once(masks="t.id = value; t.email = fake_email(value)")
        assert target("TABLE t") == db("SELECT id, filterdecode.fake_email(email) FROM t")


def test_the_program_has_a_manual_page(server):
    pages = subprocess.check_output([server.bindir / "pg_config", "--mandir"], text=True).strip()

    assert (Path(pages) / "man1" / "filterdecode.1").is_file()
