"""A throwaway PostgreSQL server that listens only on a private socket."""

import os
import pwd
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

import psycopg2

T = TypeVar("T")

BINDIR = Path(os.environ["PG_BINDIR"])
MAJOR = int(subprocess.check_output([BINDIR / "pg_config", "--version"], text=True)
            .split()[1].split(".")[0])

SETTINGS = {
    "listen_addresses": "",
    "wal_level": "logical",
    "max_replication_slots": 40,
    "max_wal_senders": 40,
    "max_prepared_transactions": 10,
    "fsync": "off",
    "autovacuum": "off",
    "TimeZone": "UTC",
    "restart_after_crash": "off",
}

# For running the same tests with either option on or off.
SETTINGS.update({f"filterdecode.{name}": value for name in ("prefilter", "read_ahead")
                 if (value := os.environ.get(f"FILTERDECODE_{name.upper()}"))})
PLUGINS = "pgoutput, test_decoding, wal2json, filterdecode"


def wait_until(condition: Callable[[], Optional[T]], what: str, timeout: float = 120) -> T:
    """Returns the condition's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return result


def _server_account() -> dict[str, Any]:
    """Arguments for subprocess: a server refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Server:
    """Use as a context manager. With "primary", it is a standby of that server."""

    port = 5432  # only names the socket, which is in a folder of its own

    def __init__(self, primary: Optional["Server"] = None, bindir: Path = BINDIR,
                 **settings: Any) -> None:
        self.bindir = bindir
        self.folder = Path(tempfile.mkdtemp(prefix="filterdecode-", dir="/tmp"))
        self.data = self.folder / "data"
        self.log_file = self.folder / "log"
        self._primary = primary
        self._settings = settings
        if account := _server_account():
            os.chown(self.folder, account["user"], account["group"])

    def __enter__(self) -> "Server":
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        if (self.data / "postmaster.pid").exists():
            self.run("pg_ctl", "stop", "-D", self.data, "-m", "immediate", check=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _create(self) -> None:
        if self._primary:
            self.run("pg_basebackup", "-d", self._primary.dsn(), "-D", self.data, "-R", "-N",
                     "--checkpoint=fast")
        else:
            self.run("initdb", "-D", self.data, "-U", "postgres", "-A", "trust", "-E", "UTF8",
                     "--locale=C", "--no-sync")
        settings: dict[str, Any] = {**SETTINGS, "unix_socket_directories": self.folder}
        if "output_plugin_libraries" in (self.data / "postgresql.conf").read_text():
            settings["output_plugin_libraries"] = PLUGINS
        self.configure(**{**settings, **self._settings})

    def configure(self, **settings: Any) -> None:
        """Takes effect at the next start or reload."""
        with open(self.data / "postgresql.conf", "a") as file:
            for name, value in settings.items():
                file.write("{} = '{}'\n".format(name, str(value).replace("'", "''")))

    def run(self, program: str, *args: Any, check: bool = True) -> str:
        """Runs one of the server's programs as the owner of its files."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PG")}
        result = subprocess.run([self.bindir / program, *map(str, args)], cwd="/", text=True,
                                env=environment, capture_output=True, **_server_account())
        if check and result.returncode != 0:
            raise RuntimeError(f"{program} failed: {result.stderr}\n{self.log()[-2000:]}")
        return str(result.stdout)

    def start(self) -> None:
        self.run("pg_ctl", "start", "-D", self.data, "-l", self.log_file, "-w", "-t", 300)

    def stop(self, mode: str = "fast") -> None:
        self.run("pg_ctl", "stop", "-D", self.data, "-m", mode, "-w")

    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def dsn(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"host={self.folder} port={self.port} dbname={database} user={user}"

    def connect(self, database: str = "postgres", user: str = "postgres", **options: Any) -> Any:
        connection = psycopg2.connect(self.dsn(database, user), **options)
        connection.autocommit = True
        return connection
