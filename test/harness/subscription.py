"""A real subscription, and the publisher's role that it connects as."""

from typing import Any

from harness.database import Database
from harness.protocol import flush_wal
from harness.server import wait_until

# Otherwise the launcher pauses for seconds between the workers that it starts.
SUBSCRIBER_SETTINGS = {"wal_retrieve_retry_interval": "20ms", "wal_writer_delay": "20ms"}


def create_role(db: Database, suffix: str = "cdc", **settings: str) -> str:
    """It can replicate, but read no table. In a setting's name "__" stands for a dot."""
    role = f"{db.name}_{suffix}"
    db(f"CREATE ROLE {role} LOGIN REPLICATION")
    for name, value in settings.items():
        db(f"ALTER ROLE {role} SET {name.replace('__', '.')} = %s", value)
    return role


class Subscription:
    """Use as a context manager. It stops at its first error."""

    def __init__(self, source: Database, target: Database, role: str, publication: str,
                 **options: Any) -> None:
        self.source = source
        self.target = target
        self.name = f"{target.name}_subscription"
        listed = "".join(f", {name} = '{value}'" for name, value in options.items())
        target(f"CREATE SUBSCRIPTION {self.name} CONNECTION %s PUBLICATION {publication} "
               f"WITH (disable_on_error = true{listed})", source.dsn(role))

    def __enter__(self) -> "Subscription":
        return self

    def __exit__(self, *exception: object) -> None:
        self.target(f"ALTER SUBSCRIPTION {self.name} DISABLE")
        self.target(f"ALTER SUBSCRIPTION {self.name} SET (slot_name = NONE)")
        self.target(f"DROP SUBSCRIPTION {self.name}")

    def is_enabled(self) -> bool:
        return bool(self.target.value(
            "SELECT subenabled FROM pg_subscription WHERE subname = %s", self.name))

    def catch_up(self) -> None:
        def applied() -> bool:
            assert self.is_enabled(), self.target.server.log()[-2000:]
            end = flush_wal(self.source)  # which also wakes the workers
            if self.target("SELECT 1 FROM pg_subscription_rel WHERE srsubstate <> 'r'"):
                return False
            goal.append(end)
            return bool(self.source(
                "SELECT 1 FROM pg_stat_replication WHERE application_name = %s "
                "AND replay_lsn - '0/0' >= %s", self.name, goal[0]))
        goal: list[int] = []
        wait_until(applied, "the subscriber to catch up")

    def wait_for_error(self) -> str:
        """Returns the subscriber's log."""
        wait_until(lambda: not self.is_enabled(), "the subscription to stop")
        return self.target.server.log()
