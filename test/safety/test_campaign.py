"""Faults, one after another, while the program and a plain reader follow everything at once.

Both have a feed with a root and masks, and the source has writers and migrations. After each
fault the copies must equal the join, or the reader was told, and no secret may have shown.
"""

import random
from contextlib import ExitStack

import pytest

from harness.database import Database, Session, option_pairs, parse_json
from harness.program import Follower
from harness.replica import canonical
from harness.server import Server
from harness.soak import SOAK, amount
from harness.tenancy import JOINS, SCHEMA, RoutedCopies, TenantWrites, joined

SECRET = "PLANTED-SECRET"
KEPT = "id", "region", "tenant", "project", "task", "code", "note"
MASKS = "".join(f"*.*{name} = value; " for name in KEPT) + "*.*secret = fake_email(value)"
FAULTS_A_RUN = 10


class Connections:
    """Stands for a Database whose server can crash."""

    def __init__(self, server, name):
        self.server, self.name = server, name
        self._sessions = []

    def session(self, **options):
        self._sessions.append(Session(self.server.connect(self.name, **options)))
        return self._sessions[-1]

    def close(self):
        while self._sessions:
            self._sessions.pop().connection.close()


def shown(row):
    """Without the columns that are masked, or that no mask covers."""
    return {name: value for name, value in row.items() if name in KEPT and value is not None}


def shown_copies(copies):
    return {copy: [shown(row) for row in rows] for copy, rows in copies.items()}


class Campaign:
    def __init__(self, stack, rng):
        self.stack, self.rng = stack, rng
        self.source, self.target = (
            Connections(server, Database(server).name)
            for server in (stack.enter_context(Server()), stack.enter_context(Server())))
        self.tenant = 2
        self.numbers = iter(range(1, 1_000_000))
        self.row_numbers = iter(range(1000, 1_000_000))
        source = self.source.session()
        source(SCHEMA)
        for table in JOINS:
            source(f"ALTER TABLE {table} ADD secret text DEFAULT '{SECRET}'")
        source("ALTER TABLE projects REPLICA IDENTITY FULL")
        source("SELECT filterdecode.set_feed('plain', VARIADIC %s)", option_pairs(
            {"root": "tenants", "route_by": "id", "tables": ", ".join(JOINS), "masks": MASKS}))
        self.start_reader()
        self.start_program()
        stack.callback(self.stop_program)
        self.program.wait_for_output("following the source")

    def start_reader(self):
        source = self.source.session()
        source("SELECT pg_create_logical_replication_slot('plain', 'filterdecode')")
        self.copies = RoutedCopies(shown_copies(joined(source, "root.id")))
        self.position = 0

    def start_program(self):
        self.program = Follower([
            "copy", self.source.server.dsn(self.source.name),
            self.target.server.dsn(self.target.name), "--slot=copy", "-o", "root=tenants",
            "-o", f"row-filter=id = {self.tenant}", "-o", f"masks={MASKS}",
            "-o", "auto-identity=on"])

    def stop_program(self):
        print(self.program.output())
        assert SECRET not in self.program.output()
        self.program.kill()

    def write(self):
        """A migration that fails, as it would in a deadlock with us, fails the test."""
        workload = TenantWrites(self.source, self.rng, moves=True, numbers=self.row_numbers)
        list(workload.commits(self.rng.randrange(15)))
        table, number = self.rng.choice(list(JOINS)), next(self.numbers)
        self.source.session()(self.rng.choice([
            f"ALTER TABLE {table} ADD c{number} text DEFAULT '{SECRET}'",
            f"ALTER TABLE {table} ADD c{number} int; ALTER TABLE {table} DROP c{number}",
            f"ALTER TABLE {table} RENAME secret TO old{number}; "
            f"ALTER TABLE {table} ADD secret text DEFAULT '{SECRET}'",
            f"ALTER TABLE {table} ALTER note TYPE text USING 'n{number}'",
            f"CREATE INDEX ON {table} (note)", f"VACUUM FULL {table}", f"ANALYZE {table}",
            f"CREATE TABLE extra{number} (id int PRIMARY KEY, task int, code text, "
            f"FOREIGN KEY (task, code) REFERENCES tasks)",
            *["SELECT"] * 4]))
        list(workload.commits(self.rng.randrange(15)))

    def kill_program(self):
        self.stop_program()
        self.start_program()

    def change_feed(self):
        self.tenant = self.rng.randint(1, 4)
        self.kill_program()

    def cut_connections(self):
        self.rng.choice([self.source, self.target]).session()(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = 'filterdecode'")

    def crash_server(self):
        server = self.rng.choice([self.source, self.target]).server
        server.stop("immediate")
        server.start()

    def fail_over(self):
        primary = self.source.server
        self.source.server = self.stack.enter_context(Server(primary))
        self.source.session()("SELECT pg_promote()")
        primary.stop("immediate")
        self.start_reader()
        self.kill_program()

    def check_reader(self):
        """A crash can repeat transactions, which it drops by their commits' positions."""
        source = self.source.session()
        transaction = []
        for line in source.column(
                "SELECT data FROM pg_logical_slot_get_changes('plain', NULL, NULL)"):
            assert SECRET not in line
            event = parse_json(line)
            if event["op"] == "commit":
                position = int("{}{:0>8}".format(*event["lsn"].split("/")), 16)
                self.copies.apply(transaction if position > self.position else [])
                transaction, self.position = [], max(position, self.position)
            elif event["op"] != "begin":
                transaction.append(event | {"new": shown(event["new"])} if "new" in event
                                   else event)
        self.copies.check(shown_copies(joined(source, "root.id")))

    def check_program(self):
        expected = joined(self.source.session(), where=f"root.id = {self.tenant}")
        target = self.target.session()

        def is_equal():
            held = {table: target.result(f"TABLE {table}") for table in JOINS}
            assert SECRET not in str(held)
            return all(canonical(map(shown, rows))
                       == canonical(map(shown, expected.get((table, None), [])))
                       for table, rows in held.items())

        self.program.wait_until(is_equal, "the copy")

    def round(self):
        faults = {self.kill_program: 4, self.cut_connections: 4, self.crash_server: 3,
                  self.change_feed: 1, self.fail_over: 0.5}
        self.write()
        [fault] = self.rng.choices(list(faults), list(faults.values()))
        print(fault.__name__)
        fault()
        self.write()
        self.check_reader()
        self.check_program()
        assert SECRET not in self.target.server.log()
        self.source.close()
        self.target.close()


@pytest.mark.parametrize("seed", range(SOAK, SOAK + amount(1, 1000)))
def test_faults_lose_and_leak_nothing(seed):
    with ExitStack() as stack:
        campaign = Campaign(stack, random.Random(seed))
        for _ in range(FAULTS_A_RUN):
            campaign.round()
