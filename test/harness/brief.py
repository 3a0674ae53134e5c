"""Short forms of events and errors, for comparing with what a test expects."""

from contextlib import contextmanager
from typing import Any, Iterator

import psycopg2

from harness.database import Event


def brief(events: list[Event]) -> list[tuple[Any, ...]]:
    """Each event's op and table, then its new values, or else its key's, or its SQLSTATE."""
    return [(event["op"], event["table"],
             *(event.get("new") or event.get("key") or event.get("old") or {}).values(),
             *([event["sqlstate"]] if "sqlstate" in event else []))
            for event in events]


def with_causes(events: list[Event]) -> list[tuple[Any, ...]]:
    """As brief(), with the cause of each stale event."""
    return [(*short, event["cause"]) if event["op"] == "stale" else short
            for event, short in zip(events, brief(events))]


@contextmanager
def refused(sqlstate: str, *mentions: str) -> Iterator[None]:
    """Expects an error that has a hint, and each of the mentions somewhere in its text."""
    try:
        yield
    except psycopg2.Error as error:
        assert error.pgcode == sqlstate, f"{error.pgcode}: {error}"
        assert error.diag.message_hint, f"no hint: {error}"
        for mention in mentions:
            assert mention in str(error), f"{mention} is not in: {error}"
    else:
        raise AssertionError(f"no error {sqlstate}")
