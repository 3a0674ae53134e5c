"""Reads the view filterdecode.stats."""

from harness.database import Slot
from harness.server import wait_until

EVEN = {"row-filter": "id % 2 = 0"}


def insert(slot: Slot, first: int, last: int, table: str = "t") -> None:
    slot.db(f"INSERT INTO {table} (id) SELECT generate_series({first}, {last})")


def counts(slot: Slot) -> dict[str, tuple[int, ...]]:
    """Sent, filtered and skipped, by table."""
    return {relation.removeprefix("public."): tuple(figures) for relation, *figures in slot.db(
        "SELECT relation, sent, filtered, skipped FROM filterdecode.stats WHERE slot = %s",
        slot.name)}


def stale(slot: Slot) -> dict[str, str]:
    """The reason, by stale table."""
    return {relation.removeprefix("public."): reason for relation, reason in slot.db(
        "SELECT relation, stale_reason FROM filterdecode.stats "
        "WHERE slot = %s AND stale_since IS NOT NULL", slot.name)}


def wait_for_counts(slot: Slot, **expected: tuple[int, ...]) -> None:
    wait_until(lambda: counts(slot) == expected, f"the counts {expected}", timeout=20)
