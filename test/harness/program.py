"""Runs the filterdecode program, and compares its target with the source's own SELECT."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

import psycopg2

from harness.database import Database, Session
from harness.server import BINDIR, wait_until

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
TABLES = """SELECT format('%I.%I', nspname, relname)
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND c.oid >= 16384
                AND nspname <> 'filterdecode_copy' ORDER BY 1"""
SAME_OUTPUT = """SET TimeZone = UTC; SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres;
                 SET extra_float_digits = 1; SET bytea_output = hex;"""


def run(*arguments: Any, status: Optional[int] = 0, bindir: Path = BINDIR,
        **environment: str) -> "subprocess.CompletedProcess[str]":
    result = subprocess.run([bindir / "filterdecode", *map(str, arguments)], text=True,
                            env={**ENVIRONMENT, **environment}, capture_output=True, timeout=240,
                            stdin=subprocess.DEVNULL)
    assert status in (None, result.returncode), result.stdout + result.stderr
    return result


def rows(session: Session, query: str) -> list[str]:
    """A query's rows as text, which tells all values apart."""
    return sorted(session.column(f"{SAME_OUTPUT} SELECT ROW(r.*)::text FROM ({query}) r"))


def contents(session: Session) -> dict[str, list[str]]:
    """The rows of every table, with those of its partitions and children."""
    return {table: rows(session, f"TABLE {table}") for table in session.column(TABLES)}


def schema(db: Database) -> list[str]:
    """What pg_dump says of it, one object an item."""
    script = subprocess.check_output(
        [db.server.bindir / "pg_dump", "-sOx", "-N", "filterdecode*", db.dsn()],
        text=True, env=ENVIRONMENT)
    script = re.sub(r" CONSTRAINT \S+ NOT NULL", " NOT NULL", script)
    script = re.sub(r"^(\\.*|SET default_table.*)\n", "", script, flags=re.M)

    # A condition that is read back gains parentheses, and a child declares its inherited columns.
    script = re.sub(r"= ANY .*", lambda found: re.sub(r"[()]|::text(\[\])?", "", found[0]), script)
    for child in re.findall(r"CREATE TABLE (\S+) \(\n(?:    .*\n)*\)\nINHERITS", script):
        script = re.sub(rf"Name.*\n--\n\nALTER TABLE ONLY {child} .* SET DEFAULT .*", "", script)
    script = re.sub(r" \(\n(    .*\n)*\)\nINHERITS", " INHERITS", script)
    return sorted(part.strip() for part in script.split("\n--\n-- ")
                  if part.startswith("Name") and "filterdecode" not in part)


class Follower:
    """The program in the background. Use as a context manager, which expects a clean stop."""

    def __init__(self, arguments: list[Any], bindir: Path = BINDIR) -> None:
        self._output = tempfile.NamedTemporaryFile()
        self.process = subprocess.Popen([bindir / "filterdecode", *arguments], env=ENVIRONMENT,
                                        stdin=subprocess.DEVNULL, stdout=self._output,
                                        stderr=self._output)

    def __enter__(self) -> "Follower":
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGKILL if failure else signal.SIGTERM)
        status = self.process.wait(60)
        print(self.output())
        assert failure or status in (0, -signal.SIGKILL), self.output()

    def output(self) -> str:
        return Path(self._output.name).read_text()

    def kill(self) -> None:
        assert self.process.poll() is None, self.output()
        self.process.kill()
        self.process.wait()

    def wait_until(self, condition: Any, what: str) -> None:
        def holds() -> bool:
            assert self.process.poll() is None, self.output()
            try:
                return bool(condition())
            except (psycopg2.ProgrammingError, psycopg2.errors.DeadlockDetected):
                return False  # the table is not there yet, or is being altered
        wait_until(holds, what, timeout=60)

    def wait_for_output(self, text: str) -> None:
        self.wait_until(lambda: text in self.output(), text)


class Copy:
    """A source and a target. Options are keyword arguments, so "_" stands for "-"."""

    def __init__(self, source: Database, target: Database, source_user: str = "postgres",
                 target_user: str = "postgres") -> None:
        self.source = source
        self.target = target
        self.ends = [source.dsn(source_user), target.dsn(target_user)]
        self.bindir = source.server.bindir

    def _arguments(self, command: str, more: tuple[str, ...], options: dict[str, str]) -> list[str]:
        return [command, *self.ends, *more,
                *(f"--option={name}={value}" for name, value in options.items())]

    def run(self, command: str, *more: str, status: Optional[int] = 0,
            **options: str) -> "subprocess.CompletedProcess[str]":
        return run(*self._arguments(command, more, options), status=status, bindir=self.bindir)

    def once(self, *more: str, **options: str) -> str:
        """Returns what it logged."""
        return self.run("copy", "--once", *more, status=0, **options).stderr

    def start(self, *more: str, **options: str) -> Follower:
        return Follower(self._arguments("copy", more, options), self.bindir)

    def follow(self, *more: str, **options: str) -> Follower:
        """Returns once the first load is done."""
        follower = self.start(*more, **options)
        try:
            follower.wait_for_output("following the source")
        except BaseException:
            follower.process.kill()
            raise
        return follower

    def is_equal(self) -> bool:
        return contents(self.target) == contents(self.source)

    def assert_equal(self) -> None:
        assert contents(self.target) == contents(self.source)

    def assert_same_schema(self) -> None:
        source, target = schema(self.source), schema(self.target)
        assert source == target, "\n".join(
            [f"only on the source: {part}" for part in source if part not in target]
            + [f"only on the target: {part}" for part in target if part not in source])

    def slots(self) -> list[str]:
        return self.source.column(
            "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")

    def feeds(self) -> list[str]:
        return self.source.column("SELECT name FROM filterdecode.feeds")


def ordinary_roles(source: Database, target: Database) -> Copy:
    """A copy by a role that may only read and replicate, into a database that another owns."""
    reader, owner = f"reader_{source.name}", f"owner_{target.name}"
    source(f"""CREATE EXTENSION IF NOT EXISTS filterdecode;
               CREATE ROLE {reader} LOGIN REPLICATION BYPASSRLS IN ROLE pg_read_all_data""")
    target(f"CREATE ROLE {owner} LOGIN; ALTER DATABASE {target.name} OWNER TO {owner}")
    return Copy(source, target, reader, owner)
